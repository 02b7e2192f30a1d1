//! What validation recordings decide: how far to trust the network, and where `no_defect` ends.

use serde::{Deserialize, Serialize};

use crate::kernels::log_softmax;
use crate::run::VerdictSettings;

/// The deviation of the temperature's logarithm that is believed before any recording is seen.
/// Without it, a few recordings that are all named rightly would drive the temperature to 0.
const PRIOR_SPREAD: f32 = 0.5;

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
}

/// A validation recording's logits, and its true class.
pub type Trial<'a> = (&'a [f32], usize);

impl Calibration {
    /// The network's own probabilities, of which a verdict needs `sure`.
    pub fn unfitted(sure: f32) -> Self {
        let (no_defect_below, defect_from) = (1.0 - sure, sure);
        Self { temperature: 1.0, no_defect_below, defect_from, recordings: 0, defects: 0 }
    }

    /// `is_defect` has a value for each class, and `pairs` one for each further logit.
    pub fn fit(
        trials: &[Trial],
        is_defect: &[bool],
        pairs: &[[usize; 2]],
        settings: VerdictSettings,
    ) -> Self {
        let mut fitted =
            Self { temperature: temperature(trials, pairs), ..Self::unfitted(settings.sure) };
        let of_defects = trials.iter().filter(|&&(_, class)| is_defect[class]);
        let mut found: Vec<_> = of_defects
            .map(|(logits, _)| defect_probability(&fitted.probabilities(logits, pairs), is_defect))
            .collect();
        found.sort_by(f32::total_cmp);
        // A new defect falls below the kth lowest of n with a chance of k / (n + 1).
        let rank = (settings.max_miss * (found.len() + 1) as f64) as usize;
        if let Some(&bound) = found.get(rank.saturating_sub(1)) {
            fitted.no_defect_below = fitted.no_defect_below.min(bound);
        }
        Self { recordings: trials.len(), defects: found.len(), ..fitted }
    }

    /// The least share of missed defects that so many validation defects can confirm.
    pub fn least_miss(&self) -> f64 {
        1.0 / (self.defects + 1) as f64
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

/// The likeliest, from about 0.1 to 10.
fn temperature(trials: &[Trial], pairs: &[[usize; 2]]) -> f32 {
    let cost = |log: f32| {
        let fit = |&(logits, class): &Trial| log_probabilities(logits, pairs, log.exp())[class];
        0.5 * (log / PRIOR_SPREAD).powi(2) - trials.iter().map(fit).sum::<f32>()
    };
    let costs = (-115..=115).map(|step| step as f32 / 50.0).map(|log| (cost(log), log));
    costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1.0, |(_, log)| log.exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(trials: &[([f32; 2], usize)], max_miss: f64) -> Calibration {
        let trials: Vec<_> = trials.iter().map(|(logits, class)| (&logits[..], *class)).collect();
        Calibration::fit(
            &trials,
            &[true, false],
            &[],
            VerdictSettings { max_miss, ..crate::run::Settings::default().verdict },
        )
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
