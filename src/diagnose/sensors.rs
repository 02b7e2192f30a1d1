//! One row for each sensor, from the diagnoses of its recordings.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::Serialize;

use super::condition::{Condition, median_activity};
use super::day::Day;
use super::diagnosis::{Case, LearnedFrom, Verdict};
use crate::data::encoding::Measurements;

/// A smaller change of the mean defect probability is no trend.
const PROBABILITY_STEP: f32 = 0.2;
/// Nor is a smaller factor on a defect's peak or pulse rate.
const ACTIVITY_STEP: f32 = 1.5;
/// A sensor is silent after so long without a recording, and three of its usual intervals.
const SILENCE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// But also after so long, however seldom it records: a yearly survey may be late.
const LONGEST_INTERVAL: SignedDuration = SignedDuration::from_hours(400 * 24);
/// The recordings by which a defect that persists ranks above one that has shown once.
const LATEST: usize = 6;
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// What the recordings of one sensor say of its state now.
#[derive(Clone, Debug, Serialize)]
pub struct Sensor {
    /// Its name.
    pub group: String,
    /// `defect` until later recordings show that it has ended; else the worst of its latest date.
    pub verdict: Verdict,
    /// Why the verdict is `review`, or why it is still `defect`, in plain words; otherwise absent.
    pub reason: Option<String>,
    /// That of `file`.
    pub class: String,
    /// The highest of its latest date.
    pub defect_probability: f32,
    /// `rising`, `falling` or `steady`; absent without two dates.
    pub trend: Option<&'static str>,
    /// The same for its defect's peak and pulse rate alone; absent without two dates that show one.
    pub activity: Option<&'static str>,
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
    /// Of the recording with which its present defect began.
    pub defect_since: Option<String>,
    /// Since `last_date`, if that is so long that the sensor counts as silent.
    pub silent_days: Option<i64>,
    /// The recording on which the verdict rests.
    pub file: String,
    /// Those of `file`.
    pub measurements: Measurements,
    /// Absent if the model learned from recordings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned_from: Option<LearnedFrom>,
    /// Whether most of its latest recordings show a defect.
    #[serde(skip)]
    persists: bool,
    /// The place of `file` among the cases.
    #[serde(skip)]
    pub(crate) shown: usize,
    /// Those of its dated recordings, the earliest first.
    #[serde(skip)]
    pub(crate) history: Vec<usize>,
}

/// A case with its place among all, and its time.
type Dated<'a> = (usize, Option<DateTime>, &'a Case);

/// The groups of `cases` as they are today, the worst first. With `as_of`, as they were at the end
/// of that day, so that later recordings are left out.
pub fn sensors(cases: &[Case], as_of: Option<Day>) -> Vec<Sensor> {
    let now = as_of.unwrap_or_else(Day::today).0.at(23, 59, 59, 0);
    let grouped = cases.iter().enumerate().filter_map(|(at, case)| {
        let time = match case.time() {
            Some(time) if time > now && as_of.is_some() => return None,
            // A clock that runs far ahead must not make every other recording old.
            time => time.filter(|time| time.duration_since(now) <= DAY),
        };
        Some((case.entry.group.as_ref()?, (at, time, case)))
    });
    let groups = grouped.into_group_map().into_iter();
    let sensors = groups.map(|(group, cases)| Sensor::new(group, cases, now));
    let rank = |one: &Sensor| {
        let percent = (100.0 * one.defect_probability).round() as u8;
        let signs =
            (one.persists, one.activity == Some("rising"), percent, one.measurements.peak_level);
        (one.verdict, Reverse(signs), one.group.clone())
    };
    sensors.sorted_by_cached_key(rank).collect()
}

/// The earlier and the later half of the dates.
fn halves<'a, 'b>(dated: &'a [Dated<'b>]) -> Option<[&'a [Dated<'b>]; 2]> {
    let cuts = (1..dated.len()).filter(|&at| dated[at - 1].1 != dated[at].1);
    Some(dated.split_at(cuts.min_by_key(|at| (2 * at).abs_diff(dated.len()))?).into())
}

/// Of the peak and the pulse rate, over the recordings in which a defect is likely.
fn activity_trend(dated: &[Dated]) -> Option<&'static str> {
    let activity = |(.., case): &Dated| case.diagnosis.activity();
    let active = dated.iter().filter(|one| activity(one).is_some()).copied().collect_vec();
    let [was, now] = halves(&active)?.map(|half| median_activity(half.iter().filter_map(activity)));
    let exceeds = |a: [f32; 2], b: [f32; 2]| (0..2).any(|at| a[at] > ACTIVITY_STEP * b[at]);
    Some(match (was?, now?) {
        (was, now) if exceeds(now, was) => "rising",
        (was, now) if exceeds(was, now) => "falling",
        _ => "steady",
    })
}

/// A defect that grows is certain all along, so its `activity` has to show it.
fn trend(dated: &[Dated], activity: Option<&'static str>) -> Option<&'static str> {
    let [was, now] = halves(dated)?.map(|half| {
        let sum: f32 = half.iter().map(|(.., case)| case.diagnosis.defect_probability).sum();
        sum / half.len() as f32
    });
    Some(match now - was {
        change if change >= PROBABILITY_STEP => "rising",
        change if change <= -PROBABILITY_STEP => "falling",
        _ => activity.unwrap_or("steady"),
    })
}

/// Of those with the worst verdict and the commonest class, the one with the largest pulses.
fn telling<'a>(cases: impl Iterator<Item = &'a Dated<'a>>) -> Dated<'a> {
    let worst = cases.min_set_by_key(|(.., case)| case.diagnosis.verdict);
    let classes = worst.iter().counts_by(|(.., case)| &case.diagnosis.class);
    let rank = |(.., Case { diagnosis, .. }): &&Dated<'a>| {
        (classes[&diagnosis.class], diagnosis.measurements.peak_level)
    };
    *worst.into_iter().max_by_key(rank).expect("a group has recordings")
}

impl Sensor {
    fn new(group: &str, mut cases: Vec<Dated>, now: DateTime) -> Self {
        cases.sort_by_key(|&(_, time, _)| time);
        let dated = &cases[cases.partition_point(|(_, time, _)| time.is_none())..];
        let mut condition = Condition::default();
        for (time, case) in dated.iter().filter_map(|&(_, time, case)| Some((time?, case))) {
            condition.observe(time, &case.diagnosis);
        }
        let latest = condition.latest();
        // A recording without a date may be the latest.
        let of = |date: Option<DateTime>| {
            cases.iter().filter(move |(_, time, _)| time.is_none() || *time == date)
        };
        let (shown, shown_at, case) = telling(of(condition.defect().or(latest)));
        let patience = condition
            .interval()
            .map_or(SILENCE, |usual| (3 * usual).clamp(SILENCE, LONGEST_INTERVAL));
        let silent_days = (latest.map(|latest| now.duration_since(latest)))
            .filter(|&silence| silence > patience)
            .map(|silence| silence.as_hours() / 24);
        let verdict = case.diagnosis.verdict;
        let (verdict, reason) = match (silent_days, shown_at.filter(|&at| Some(at) != latest)) {
            (Some(days), _) => {
                let reason = format!("the sensor has been silent for {days} days");
                (verdict.min(Verdict::Review), Some(reason))
            }
            (None, Some(at)) => {
                let reason =
                    format!("the defect was last seen on {}, and may come back", at.date());
                (verdict, Some(reason))
            }
            (None, None) => (verdict, case.diagnosis.reason.clone()),
        };
        let found = || cases.iter().map(|(.., case)| &case.diagnosis);
        let [defect, review, no_defect] =
            Verdict::ALL.map(|verdict| found().filter(|one| one.verdict == verdict).count());
        let (activity, last) = (activity_trend(dated), found().rev().take(LATEST).collect_vec());
        let since = condition.defect_since();
        let date = |one: Option<&Dated>| one?.2.date().map(String::from);
        Self {
            group: group.into(),
            verdict,
            reason,
            class: case.diagnosis.class.clone(),
            defect_probability: of(latest)
                .map(|(.., case)| case.diagnosis.defect_probability)
                .fold(0.0, f32::max),
            trend: trend(dated, activity),
            activity,
            recordings: cases.len(),
            defect,
            review,
            no_defect,
            unfamiliar: found().filter(|one| one.unfamiliar).count(),
            first_date: date(dated.first()),
            last_date: date(dated.last()),
            defect_since: date(dated.iter().find(|(_, time, _)| *time == since)),
            silent_days,
            file: case.entry.source.name(),
            measurements: case.diagnosis.measurements.clone(),
            learned_from: case.diagnosis.learned_from,
            persists: 2 * last.iter().filter(|one| one.verdict == Verdict::Defect).count()
                > last.len(),
            shown,
            history: dated.iter().map(|&(at, ..)| at).collect(),
        }
    }
}
