//! The result of a comparison: every figure as its mean and spread over the seeds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::method::Method;
use super::trial::{Loss, Trial};
use crate::diagnose::ClassScores;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub seeds: Vec<u32>,
    /// The share of labels that all but the supervised methods see.
    pub labeled: f64,
    /// How the test recordings were kept from training.
    pub split: String,
    pub device: String,
    /// Each site's speed on the simulated clock.
    pub speeds: BTreeMap<String, f64>,
    /// The order of each confusion matrix.
    pub classes: Vec<String>,
    pub methods: Vec<Summary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub method: Method,
    /// The paper's Table 4, with the times.
    #[serde(flatten)]
    pub overall: Figures,
    /// Of all phases. A site of speed 1 trains on one recording in a unit of this time.
    pub simulated_time: Spread,
    pub real_seconds: Spread,
    /// Tables 5 and 6 and Figure 7, for every site.
    pub sites: BTreeMap<String, Figures>,
    /// Figure 6.
    pub losses: Vec<Loss>,
}

/// On the test recordings, but for the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// On the recordings whose labels the method saw.
    pub train_accuracy: Spread,
    pub accuracy: Spread,
    pub balanced_accuracy: Spread,
    pub macro_f1: Spread,
    pub classes: BTreeMap<String, ClassFigures>,
    /// Summed over the seeds. Rows are true classes and columns diagnosed ones.
    pub confusion: Vec<Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassFigures {
    pub precision: Spread,
    pub recall: Spread,
    pub f1: Spread,
}

/// A figure's mean and spread, over the seeds that have it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    /// Absent if no seed has it, as for a site without test recordings.
    pub mean: Option<f64>,
    /// The sample standard deviation; absent for fewer than two seeds.
    pub deviation: Option<f64>,
}

impl Spread {
    /// Of one value for each seed.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<_> = values.into_iter().collect();
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            mean: (count > 0.0).then_some(mean),
            deviation: (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()),
        }
    }
}

/// As `0.953 ± 0.004`, to the formatter's precision.
impl std::fmt::Display for Spread {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let digits = out.precision().unwrap_or(3);
        match (self.mean, self.deviation) {
            (Some(mean), Some(deviation)) => write!(out, "{mean:.digits$} ± {deviation:.digits$}"),
            (Some(mean), None) => write!(out, "{mean:.digits$}"),
            (None, _) => write!(out, "-"),
        }
    }
}

impl Summary {
    /// `trials` are the method's, one for each seed.
    pub(super) fn new(method: Method, trials: &[Trial], classes: &[String]) -> Self {
        let sites = trials.iter().flat_map(|trial| trial.train.sites().chain(trial.test.sites()));
        let sites: std::collections::BTreeSet<_> = sites.collect();
        let of_site = |site: &str| (site.to_owned(), Figures::new(trials, Some(site), classes));
        let mean_loss = |(at, first): (usize, &Loss)| {
            let alike = || trials.iter().filter_map(|trial| trial.losses.get(at));
            let mean = |of: fn(&Loss) -> f64| alike().map(of).sum::<f64>() / alike().count() as f64;
            Loss { time: mean(|one| one.time), loss: mean(|one| one.loss), ..*first }
        };
        Self {
            method,
            overall: Figures::new(trials, None, classes),
            simulated_time: Spread::of(trials.iter().map(Trial::simulated_time)),
            real_seconds: Spread::of(trials.iter().map(|trial| trial.seconds)),
            sites: sites.into_iter().map(of_site).collect(),
            losses: trials[0].losses.iter().enumerate().map(mean_loss).collect(),
        }
    }
}

impl Figures {
    fn new(trials: &[Trial], site: Option<&str>, classes: &[String]) -> Self {
        let confusions = |part: fn(&Trial) -> &Counts| -> Vec<_> {
            let all = trials.iter().map(|trial| part(trial).confusion(site, classes));
            all.filter(|confusion| confusion.scores().recordings > 0).collect()
        };
        let (train, test) = (confusions(|trial| &trial.train), confusions(|trial| &trial.test));
        let scores = || test.iter().map(|confusion| confusion.scores());
        let of_class = |(at, name): (usize, &String)| {
            let spread = |of: fn(ClassScores) -> f64| {
                let all = test.iter().map(|confusion| confusion.class(at));
                Spread::of(all.filter(|class| class.recordings > 0).map(of))
            };
            let (precision, recall) = (spread(|c| c.precision), spread(|c| c.recall));
            (name.clone(), ClassFigures { precision, recall, f1: spread(|c| c.f1) })
        };
        let total = |row: usize, column: usize| test.iter().map(|one| one.0[row][column]).sum();
        let all = || 0..classes.len();
        Self {
            train_accuracy: Spread::of(train.iter().map(|confusion| confusion.scores().accuracy)),
            accuracy: Spread::of(scores().map(|scores| scores.accuracy)),
            balanced_accuracy: Spread::of(scores().map(|scores| scores.balanced_accuracy)),
            macro_f1: Spread::of(scores().map(|scores| scores.macro_f1)),
            classes: classes.iter().enumerate().map(of_class).collect(),
            confusion: all().map(|row| all().map(|column| total(row, column)).collect()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Spread;

    #[test]
    fn a_spread_needs_two_seeds() {
        assert_eq!(Spread::of([1.0, 2.0, 3.0]).to_string(), "2.000 ± 1.000");
        assert_eq!(format!("{:.1}", Spread::of([1.0])), "1.0");
        assert_eq!(Spread::of([]).to_string(), "-");
    }
}
