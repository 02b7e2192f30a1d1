//! One row for each sensor, from the diagnoses of its recordings.

use itertools::Itertools;
use serde::Serialize;

use super::diagnosis::{Case, LearnedFrom, Verdict};

/// A smaller change of the mean defect probability is no trend.
const PROBABILITY_STEP: f32 = 0.2;
/// Nor is a smaller factor on the mean activity.
const ACTIVITY_STEP: f32 = 1.25;

/// What the recordings of one sensor show together.
#[derive(Clone, Debug, Serialize)]
pub struct Sensor {
    /// Its name.
    pub group: String,
    /// The worst of its recordings': discharges come and go.
    pub verdict: Verdict,
    /// The commonest among the recordings with that verdict.
    pub class: String,
    /// The mean over the later half of its dates, or over all if it has none.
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
    let mut sensors: Vec<_> = grouped.into_group_map().into_iter().map(Sensor::new).collect();
    sensors.sort_by(|a, b| {
        let likelier = b.defect_probability.total_cmp(&a.defect_probability);
        a.verdict.cmp(&b.verdict).then(likelier).then_with(|| a.group.cmp(&b.group))
    });
    sensors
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
    fn new((group, mut cases): (&String, Vec<&Case>)) -> Self {
        cases.sort_by_key(|case| &case.entry.date);
        let dated = &cases[cases.partition_point(|case| case.entry.date.is_none())..];
        let cuts = (1..dated.len()).filter(|&at| dated[at - 1].entry.date != dated[at].entry.date);
        let halves =
            cuts.min_by_key(|at| (2 * at).abs_diff(dated.len())).map(|at| dated.split_at(at));
        let found = || cases.iter().map(|case| &case.diagnosis);
        let verdict = found().map(|one| one.verdict).min().expect("a group has recordings");
        let classes = found().filter(|one| one.verdict == verdict).counts_by(|one| &one.class);
        let class = classes.into_iter().max_by_key(|&(class, count)| (count, class));
        let [defect, review, no_defect] =
            Verdict::ALL.map(|verdict| found().filter(|one| one.verdict == verdict).count());
        Self {
            group: group.clone(),
            verdict,
            class: class.expect("some recording has the verdict").0.clone(),
            defect_probability: means(halves.map_or(&cases, |(_, later)| later))[0],
            trend: halves.map(|(earlier, later)| trend(means(earlier), means(later))),
            recordings: cases.len(),
            defect,
            review,
            no_defect,
            unfamiliar: found().filter(|one| one.unfamiliar).count(),
            first_date: dated.first().and_then(|case| case.entry.date.clone()),
            last_date: dated.last().and_then(|case| case.entry.date.clone()),
            learned_from: found().find_map(|one| one.learned_from),
            history: found().map(|one| one.defect_probability).collect(),
        }
    }
}
