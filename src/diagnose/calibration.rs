//! What validation recordings decide: how far to trust the network, and where `no_defect` ends.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::histogram::Histogram;
use crate::kernels::log_softmax;
use crate::run::VerdictSettings;

/// The deviation of the temperature's logarithm that is believed before any recording is seen.
/// Without it, a few recordings that are all named rightly would drive the temperature to 0.
const PRIOR_SPREAD: f32 = 0.5;

/// So many validation defects confirm that at most one in twenty is missed.
const FEWEST_DEFECTS: usize = 19;
/// A defect that the network was trained on shows less than one that it never saw, by this factor.
const TRAINED_ON: f64 = 3.0;

/// The logarithms of the temperatures that are tried, from about 0.1 to 10.
fn log_temperatures() -> impl Iterator<Item = f32> {
    (-115..=115).map(|step| step as f32 / 50.0)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// Divides the logits before the softmax.
    pub temperature: f32,
    /// `no_defect` needs a defect probability below this.
    pub no_defect_below: f32,
    /// `defect` needs at least this.
    pub defect_from: f32,
    /// The validation recordings that it rests on, and the defects among them.
    pub recordings: usize,
    pub defects: usize,
    /// Whether enough labelled defects bound the misses. Where it is absent, `defects` tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bounded: Option<bool>,
}

/// A validation recording's logits, and its true class.
pub type Trial<'a> = (&'a [f32], usize);

/// All that a calibration needs of one site's validation recordings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialSums {
    recordings: usize,
    defects: usize,
    /// For each temperature, the sum of the cross-entropies.
    losses: Vec<f32>,
    /// For each temperature, the defects' defect probabilities. Only the low ones leave a site.
    near_misses: Vec<Histogram>,
}

impl TrialSums {
    /// `is_defect` has a value for each class, and `pairs` one for each further logit.
    pub fn new(trials: &[Trial], is_defect: &[bool], pairs: &[[usize; 2]]) -> Self {
        let at = |log: f32| {
            let (mut loss, mut found) = (0.0, Vec::new());
            for &(logits, class) in trials {
                let logs = log_probabilities(logits, pairs, log.exp());
                loss -= logs[class];
                if is_defect[class] {
                    let probabilities: Vec<_> = logs.into_iter().map(f32::exp).collect();
                    found.push(defect_probability(&probabilities, is_defect));
                }
            }
            (loss, Histogram::of(found))
        };
        let (losses, near_misses) = log_temperatures().map(at).unzip();
        let defects = trials.iter().filter(|&&(_, class)| is_defect[class]).count();
        Self { recordings: trials.len(), defects, losses, near_misses }
    }

    /// Without any sum over fewer than `least` recordings. Each group of so many defects gives how
    /// many are not `sure` to be held back, and a bound below them all, which only makes
    /// `no_defect` harder to reach.
    pub fn over_at_least(mut self, least: usize, sure: f32) -> Self {
        if self.recordings < least {
            self.recordings = 0;
            self.losses.fill(0.0);
        }
        if self.defects < least {
            self.defects = 0;
        }
        let summary = |group: &[f32]| {
            let bound = group.iter().map(|probability| probability.recip()).sum::<f32>().recip();
            (bound.log2().floor().exp2(), group.iter().filter(|&&it| it < 1.0 - sure).count())
        };
        self.near_misses.iter_mut().for_each(|found| *found = found.grouped(least, summary));
        self
    }

    pub fn is_sound(&self) -> bool {
        let count = log_temperatures().count();
        self.defects <= self.recordings
            && u32::try_from(self.recordings).is_ok()
            && (self.losses.len(), self.near_misses.len()) == (count, count)
            && self.losses.iter().all(|loss| loss.is_finite())
            && self.near_misses.iter().all(|one| one.is_sound() && one.count() <= self.defects)
    }
}

impl Calibration {
    /// The network's own probabilities, of which a verdict needs `sure`.
    pub fn unfitted(sure: f32) -> Self {
        let (no_defect_below, defect_from) = (1.0 - sure, sure);
        Self {
            temperature: 1.0,
            no_defect_below,
            defect_from,
            recordings: 0,
            defects: 0,
            bounded: None,
        }
    }

    /// The likeliest temperature for all these sites' recordings, and the threshold at it.
    pub fn fit(sites: &[TrialSums], settings: VerdictSettings) -> Self {
        let cost = |(at, log): (usize, f32)| {
            let loss: f32 = sites.iter().map(|site| site.losses[at]).sum();
            (0.5 * (log / PRIOR_SPREAD).powi(2) + loss, at, log.exp())
        };
        let least = log_temperatures().enumerate().map(cost).min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, at, temperature) = least.expect("there are temperatures");
        let mut fitted = Self {
            temperature,
            recordings: sites.iter().map(|site| site.recordings).sum(),
            defects: sites.iter().map(|site| site.defects).sum(),
            ..Self::unfitted(settings.sure)
        };
        // A new defect falls below the kth lowest of n with a chance of k / (n + 1).
        let rank = (settings.max_miss * (fitted.defects + 1) as f64) as usize;
        let near_misses = Histogram::merge(sites.iter().map(|site| &site.near_misses[at]));
        if let Some(bound) = near_misses.nth(rank.saturating_sub(1)) {
            fitted.no_defect_below = fitted.no_defect_below.min(bound);
        }
        fitted
    }

    /// Makes up for validation recordings that are too few, with the `labelled` training recordings.
    pub fn allowing_for(
        mut self,
        labelled: &[TrialSums],
        is_defect: &[bool],
        max_miss: f64,
    ) -> Self {
        let sum = |of: fn(&TrialSums) -> usize| labelled.iter().map(of).sum::<usize>();
        let (labels, classes) = (sum(|site| site.recordings), is_defect.len() as f32);
        let temperatures = || log_temperatures().map(f32::exp).enumerate();
        if self.recordings == 0 && labels > 0 {
            // Laplace's rule: however well it fits the labels, expect one error in each class.
            let loss = |at: usize| labelled.iter().map(|site| site.losses[at]).sum::<f32>();
            let warmer = temperatures().filter(|&(_, temperature)| temperature >= 1.0);
            let found = warmer.find_or_last(|&(at, _)| loss(at) >= classes);
            self.temperature = found.map_or(1.0, |(_, temperature)| temperature);
            // That doubt alone must not keep a plain defect from its verdict.
            let harmless = is_defect.iter().filter(|&&is| !is).count() as f32;
            let doubt = classes / labels as f32 * harmless / (classes - 1.0).max(1.0);
            self.defect_from = self.defect_from.min((1.0 - 2.0 * doubt).max(0.6));
        }
        let mut rank = (max_miss * (self.defects + 1) as f64) as usize;
        if rank == 0 {
            rank = (max_miss * sum(|site| site.defects) as f64 / TRAINED_ON) as usize;
            let at = temperatures().position(|(_, tried)| tried >= self.temperature).unwrap_or(0);
            let near_misses = Histogram::merge(labelled.iter().map(|site| &site.near_misses[at]));
            if let Some(bound) = near_misses.nth(rank.saturating_sub(1)) {
                self.no_defect_below = self.no_defect_below.min(bound);
            }
        }
        Self { bounded: Some(rank > 0), ..self }
    }

    /// The labelled defects that bound the misses where none are held out for validation.
    pub fn defects_needed(max_miss: f64) -> f64 {
        (TRAINED_ON / max_miss).ceil()
    }

    /// Without that, no recording is passed as `no_defect`.
    pub fn bounds_misses(&self) -> bool {
        self.bounded.unwrap_or(self.defects >= FEWEST_DEFECTS)
    }

    /// Of each class.
    pub fn probabilities(&self, logits: &[f32], pairs: &[[usize; 2]]) -> Vec<f32> {
        log_probabilities(logits, pairs, self.temperature).into_iter().map(f32::exp).collect()
    }

    pub fn is_sound(&self) -> bool {
        (0.01..=100.0).contains(&self.temperature)
            && (0.0..=0.5).contains(&self.no_defect_below)
            && (0.5..=1.0).contains(&self.defect_from)
    }
}

pub fn defect_probability(probabilities: &[f32], is_defect: &[bool]) -> f32 {
    let defects = probabilities.iter().zip(is_defect).filter(|(_, is_defect)| **is_defect);
    defects.fold(0.0, |sum, (probability, _)| sum + probability).min(1.0)
}

/// Of each class. A pair counts for the class with the larger pulses.
fn log_probabilities(logits: &[f32], pairs: &[[usize; 2]], temperature: f32) -> Vec<f32> {
    let mut logs: Vec<_> = log_softmax(logits, temperature).collect();
    for (&[class, _], more) in pairs.iter().zip(logs.split_off(logits.len() - pairs.len())) {
        logs[class] = logs[class].max(more) + (-(logs[class] - more).abs()).exp().ln_1p();
    }
    logs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sums(trials: &[([f32; 2], usize)]) -> TrialSums {
        let trials: Vec<_> = trials.iter().map(|(logits, class)| (&logits[..], *class)).collect();
        TrialSums::new(&trials, &[true, false], &[])
    }

    fn settings(max_miss: f64) -> VerdictSettings {
        VerdictSettings { max_miss, ..crate::run::Settings::default().verdict }
    }

    fn fit(trials: &[([f32; 2], usize)], max_miss: f64) -> Calibration {
        Calibration::fit(&[sums(trials)], settings(max_miss))
    }

    #[test]
    fn sites_sums_give_the_pooled_temperature_and_no_looser_threshold() {
        let defects = (0..99).map(|n| ([if n < 10 { n as f32 * 0.1 - 9.0 } else { 9.0 }, 0.0], 0));
        let trials: Vec<_> = defects.chain([([-12.0, 0.0], 1); 400]).collect();
        let sites: Vec<_> = trials.chunks(60).map(|own| sums(own).over_at_least(8, 0.9)).collect();
        assert!(sites.iter().all(TrialSums::is_sound));
        let (merged, pooled) = (Calibration::fit(&sites, settings(0.05)), fit(&trials, 0.05));
        assert_eq!(Calibration { no_defect_below: pooled.no_defect_below, ..merged }, pooled);
        assert!((0.02..=1.0).contains(&(merged.no_defect_below / pooled.no_defect_below)));
    }

    #[test]
    fn few_labels_give_little_confidence_and_bound_no_misses() {
        let fitted = |each: usize| {
            let labelled = [([12.0, 0.0], 0), ([0.0, 12.0], 1)].repeat(each);
            fit(&[], 0.05).allowing_for(&[sums(&labelled)], &[true, false], 0.05)
        };
        for (each, confidence) in [(5, 0.82), (60, 0.983)] {
            let found = fitted(each).probabilities(&[12.0, 0.0], &[])[0];
            approx::assert_abs_diff_eq!(found, confidence, epsilon = 0.01);
            assert!(found > fitted(each).defect_from && fitted(each).is_sound());
        }
        assert_eq!([5, 59, 60].map(|each| fitted(each).bounds_misses()), [false, false, true]);
    }

    #[test]
    fn seven_recordings_leave_no_trace_in_the_sums() {
        let missed = [([-3.0, 0.0], 0); 7];
        assert_eq!(sums(&missed).over_at_least(8, 0.9), sums(&[]));
        let among_others =
            sums(&[&missed[..], &[([-3.0, 0.0], 1); 9]].concat()).over_at_least(8, 0.9);
        assert_eq!((among_others.recordings, among_others.defects), (16, 0));
        assert_eq!(among_others.near_misses, sums(&[]).near_misses);
    }

    #[test]
    fn defects_are_sent_only_as_sums_over_their_groups() {
        let sent = |odds: [f32; 2]| {
            let lowest = odds.map(|odds| ([-odds.ln(), 0.0], 0));
            let all = sums(&[&lowest[..], &[([9.0, 0.0], 0); 6]].concat()).over_at_least(8, 0.9);
            all.near_misses[log_temperatures().position(|log| log == 0.0).unwrap()].clone()
        };
        assert_eq!(sent([20.0, 380.0]), Histogram::of([1.0 / 512.0; 2]));
        assert_eq!(sent([200.0, 200.0]), sent([20.0, 380.0]));
    }

    #[test]
    fn confidence_falls_to_the_share_that_is_right() {
        let trials: Vec<_> = (0..1000).map(|n| ([6.0, 0.0], usize::from(n % 5 == 0))).collect();
        let confidence = fit(&trials, 0.05).probabilities(&[6.0, 0.0], &[])[0];
        approx::assert_abs_diff_eq!(confidence, 0.8, epsilon = 0.01);
        assert_eq!(fit(&[], 0.05), Calibration::unfitted(0.9));
    }

    #[test]
    fn a_pair_counts_for_its_first_class() {
        let logits = [1.0f32, 2.0, 3.0, 4.0].map(f32::ln);
        let found = Calibration::unfitted(0.9).probabilities(&logits, &[[0, 1], [1, 0]]);
        approx::assert_relative_eq!(found[..], [0.4, 0.6][..], epsilon = 1e-6);
    }

    #[test]
    fn the_threshold_lets_no_more_than_max_miss_through() {
        // Ten of 99 defects look harmless, as do all the harmless recordings.
        let defects = (0..99).map(|n| ([if n < 10 { n as f32 * 0.1 - 9.0 } else { 9.0 }, 0.0], 0));
        let trials: Vec<_> = defects.chain([([-12.0, 0.0], 1); 400]).collect();
        let missed = |max_miss| {
            let fitted = fit(&trials, max_miss);
            let passes =
                |logits: &[f32]| fitted.probabilities(logits, &[])[0] < fitted.no_defect_below;
            assert!(passes(&[-12.0, 0.0]));
            trials[..99].iter().filter(|(logits, _)| passes(logits)).count()
        };
        assert_eq!([0.0, 0.01, 0.05, 0.5].map(missed), [0, 0, 4, 10]);
    }
}
