//! One row for each sensor, from the diagnoses of its recordings.

use itertools::Itertools;
use serde::Serialize;
use time::{Date, Month};

use super::diagnosis::{Case, LearnedFrom, Verdict};

/// A smaller change of the mean defect probability is no trend.
const PROBABILITY_STEP: f32 = 0.2;
/// Nor is a smaller factor on the mean activity.
const ACTIVITY_STEP: f32 = 1.25;

/// Discharges come and go, so a defect counts for so many days.
const DEFECT_DAYS: i32 = 90;
/// A sensor whose latest recording is so many days older than another sensor's is silent.
const SILENT_DAYS: i32 = 30;

/// What the recordings of one sensor show together.
#[derive(Clone, Debug, Serialize)]
pub struct Sensor {
    /// Its name.
    pub group: String,
    /// The worst of its latest date, or `defect` if it had one in the 90 days before that.
    pub verdict: Verdict,
    /// Why the verdict is `review`, in plain words; otherwise absent.
    pub reason: Option<String>,
    /// The commonest among the recordings that gave the verdict.
    pub class: String,
    /// The mean over its latest date, or over all recordings if it has no dates.
    pub defect_probability: f32,
    /// `rising`, `falling` or `steady`; absent without two dates.
    pub trend: Option<&'static str>,
    /// How many it has.
    pub recordings: usize,
    /// Those with the verdict `defect`.
    pub defect: usize,
    /// Those with the verdict `review`.
    pub review: usize,
    /// Those with the verdict `no_defect`.
    pub no_defect: usize,
    /// Those that are unfamiliar.
    pub unfamiliar: usize,
    /// Of its earliest recording.
    pub first_date: Option<String>,
    /// Of its latest recording.
    pub last_date: Option<String>,
    /// Absent if the model learned from recordings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_from: Option<LearnedFrom>,
    /// Each recording's defect probability, in the order of their dates.
    #[serde(skip)]
    pub history: Vec<f32>,
}

/// The groups of `cases`, the worst first.
pub fn sensors(cases: &[Case]) -> Vec<Sensor> {
    let grouped = cases.iter().filter_map(|case| Some((case.entry.group.as_ref()?, case)));
    let now = grouped.clone().filter_map(|(_, case)| day(case)).max();
    let groups = grouped.into_group_map().into_iter();
    let mut sensors: Vec<_> = groups.map(|(group, cases)| Sensor::new(group, cases, now)).collect();
    sensors.sort_by(|a, b| {
        let likelier = b.defect_probability.total_cmp(&a.defect_probability);
        a.verdict.cmp(&b.verdict).then(likelier).then_with(|| a.group.cmp(&b.group))
    });
    sensors
}

/// The number of the day on which it was recorded.
fn day(case: &Case) -> Option<i32> {
    let (year, month, day) = case.date()?.get(..10)?.split('-').collect_tuple()?;
    let month = Month::try_from(month.parse::<u8>().ok()?).ok()?;
    Some(
        Date::from_calendar_date(year.parse().ok()?, month, day.parse().ok()?)
            .ok()?
            .to_julian_day(),
    )
}

/// The mean defect probability and the mean activity.
fn means(cases: &[&Case]) -> [f32; 2] {
    let mean = |of: fn(&&Case) -> f32| cases.iter().map(of).sum::<f32>() / cases.len() as f32;
    [mean(|case| case.diagnosis.defect_probability), mean(|case| case.diagnosis.evidence.activity)]
}

/// A defect that grows is certain all along, so its activity has to show it.
fn trend([was_likely, was_active]: [f32; 2], [likely, active]: [f32; 2]) -> &'static str {
    match likely - was_likely {
        change if change >= PROBABILITY_STEP => "rising",
        change if change <= -PROBABILITY_STEP => "falling",
        _ if active > was_active * ACTIVITY_STEP => "rising",
        _ if was_active > active * ACTIVITY_STEP => "falling",
        _ => "steady",
    }
}

impl Sensor {
    /// `now` is the latest day on which any sensor recorded.
    fn new(group: &str, mut cases: Vec<&Case>, now: Option<i32>) -> Self {
        cases.sort_by_key(|&case| case.date());
        let dated = &cases[cases.partition_point(|case| case.date().is_none())..];
        let cuts = (1..dated.len()).filter(|&at| dated[at - 1].date() != dated[at].date());
        let halves =
            cuts.min_by_key(|at| (2 * at).abs_diff(dated.len())).map(|at| dated.split_at(at));
        let found = || cases.iter().map(|case| &case.diagnosis);

        let last = *cases.last().expect("a group has recordings");
        let latest = &cases[cases.partition_point(|case| case.date() < last.date())..];
        let days = |from: &Case, to: Option<i32>| day(from).zip(to).map(|(from, to)| to - from);
        // A recording without a date may be the latest.
        let still_counts = |case: &&&Case| {
            let recent = days(case, day(last)).is_some_and(|age| age <= DEFECT_DAYS);
            case.date().is_none_or(|date| Some(date) == last.date())
                || recent && case.diagnosis.verdict == Verdict::Defect
        };
        let current = cases.iter().filter(still_counts).map(|case| &case.diagnosis);
        let worst = current.min_set_by_key(|one| one.verdict);
        let classes = worst.iter().counts_by(|one| &one.class);
        let class = classes.into_iter().max_by_key(|&(class, count)| (count, class));
        let (verdict, reason) = match (worst[0].verdict, days(last, now)) {
            (Verdict::Review | Verdict::NoDefect, Some(days)) if days > SILENT_DAYS => {
                let reason =
                    format!("the sensor has been silent for {days} days in which others recorded");
                (Verdict::Review, Some(reason))
            }
            (verdict, _) => (verdict, worst[0].reason.clone()),
        };
        let [defect, review, no_defect] =
            Verdict::ALL.map(|verdict| found().filter(|one| one.verdict == verdict).count());
        Self {
            group: group.into(),
            verdict,
            reason,
            class: class.expect("some recording has the verdict").0.clone(),
            defect_probability: means(latest)[0],
            trend: halves.map(|(earlier, later)| trend(means(earlier), means(later))),
            recordings: cases.len(),
            defect,
            review,
            no_defect,
            unfamiliar: found().filter(|one| one.unfamiliar).count(),
            first_date: dated.first().and_then(|case| case.date()).map(String::from),
            last_date: last.date().map(String::from),
            learned_from: found().find_map(|one| one.learned_from),
            history: found().map(|one| one.defect_probability).collect(),
        }
    }
}
