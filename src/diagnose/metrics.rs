//! The figures by which diagnoses are scored.

use serde::Serialize;

use super::diagnosis::Case;

/// Ranges of confidence, in each of which it is compared with the accuracy.
const CONFIDENCE_BINS: usize = 15;

/// How often each outcome occurred.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rates {
    /// Among the defects, the verdict `no_defect`.
    pub missed_defects: Rate,
    /// Among the harmless recordings, the verdict `defect`.
    pub false_alarms: Rate,
    /// Among all, the verdict `review`.
    pub review: Rate,
    /// Among all, the unfamiliar ones.
    pub unfamiliar: Rate,
}

/// A share of some recordings.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    /// Those with the outcome.
    pub count: usize,
    /// All that could have had it.
    pub of: usize,
    /// Wilson's 95% interval of the share.
    pub interval: [f64; 2],
}

impl Rate {
    pub(super) fn new(outcomes: impl Iterator<Item = bool>) -> Self {
        const Z: f64 = 1.96;
        let (count, of) =
            outcomes.fold((0, 0), |(count, of), is| (count + usize::from(is), of + 1));
        let (centre, total) = (count as f64 + Z * Z / 2.0, of as f64 + Z * Z);
        let reach = Z * (ratio(count, of) * (of - count) as f64 + Z * Z / 4.0).sqrt();
        Self {
            count,
            of,
            interval: [-reach, reach].map(|by| ((centre + by) / total).clamp(0.0, 1.0)),
        }
    }

    /// From 0 to 1.
    pub fn share(&self) -> f64 {
        ratio(self.count, self.of)
    }
}

impl Rates {
    pub(crate) fn named(&self) -> [(&'static str, Rate); 4] {
        [
            ("missed defects", self.missed_defects),
            ("false alarms", self.false_alarms),
            ("for review", self.review),
            ("unfamiliar", self.unfamiliar),
        ]
    }
}

/// The mean gap between confidence and accuracy, from each confidence and whether it was right.
pub fn calibration_error(answers: impl ExactSizeIterator<Item = (f32, bool)>) -> f64 {
    let (mut gaps, count) = ([0.0; CONFIDENCE_BINS], answers.len());
    for (confidence, right) in answers {
        let bin = ((confidence * CONFIDENCE_BINS as f32) as usize).min(CONFIDENCE_BINS - 1);
        gaps[bin] += f64::from(confidence) - f64::from(right);
    }
    gaps.iter().map(|gap| gap.abs()).sum::<f64>() / count as f64
}

/// The means are over the classes that have recordings.
#[derive(Clone, Debug, Serialize)]
pub struct Scores {
    /// How many were scored.
    pub recordings: usize,
    /// The share that got their own class.
    pub accuracy: f64,
    /// The mean of the classes' recalls.
    pub balanced_accuracy: f64,
    /// The mean of the classes' F1 scores.
    pub macro_f1: f64,
}

/// The scores of one class.
#[derive(Clone, Debug, Serialize)]
pub struct ClassScores {
    /// How many have this label.
    pub recordings: usize,
    /// The share that is right among those diagnosed as this class.
    pub precision: f64,
    /// The share that is right among those with this label.
    pub recall: f64,
    /// The harmonic mean of both.
    pub f1: f64,
}

/// Rows are true classes and columns diagnosed ones.
pub struct Confusion(pub Vec<Vec<usize>>);

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Confusion {
    /// `classes` are sorted, and hold every true and diagnosed class of the labelled `cases`.
    pub fn new(classes: &[&String], cases: &[Case]) -> Self {
        let index = |class| classes.binary_search(&class).expect("every class is listed");
        let mut counts = vec![vec![0; classes.len()]; classes.len()];
        for Case { entry, diagnosis } in cases {
            counts[index(entry.class.as_ref().expect("it is labelled"))]
                [index(&diagnosis.class)] += 1;
        }
        Self(counts)
    }

    pub fn class(&self, class: usize) -> ClassScores {
        let (right, recordings) = (self.0[class][class], self.0[class].iter().sum());
        let diagnosed: usize = self.0.iter().map(|row| row[class]).sum();
        let (precision, recall) = (ratio(right, diagnosed), ratio(right, recordings));
        ClassScores { recordings, precision, recall, f1: ratio(2 * right, recordings + diagnosed) }
    }

    pub fn scores(&self) -> Scores {
        let all = 0..self.0.len();
        let present: Vec<_> = all
            .clone()
            .map(|class| self.class(class))
            .filter(|class| class.recordings > 0)
            .collect();
        let mean = |of: fn(&ClassScores) -> f64| {
            present.iter().map(of).sum::<f64>() / present.len() as f64
        };
        let recordings = present.iter().map(|class| class.recordings).sum();
        Scores {
            recordings,
            accuracy: ratio(all.map(|class| self.0[class][class]).sum(), recordings),
            balanced_accuracy: mean(|class| class.recall),
            macro_f1: mean(|class| class.f1),
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn intervals_are_wilsons() {
        let interval = |count, of| Rate::new((0..of).map(|at| at < count)).interval;
        assert_relative_eq!(interval(81, 263)[..], [0.2553, 0.3662][..], epsilon = 1e-4);
        assert_relative_eq!(interval(0, 20)[..], [0.0, 0.1611][..], epsilon = 1e-4);
        assert_relative_eq!(interval(0, 0)[..], [0.0, 1.0][..], epsilon = 1e-9);
    }

    #[test]
    fn too_much_and_too_little_confidence_do_not_cancel() {
        let answers = [(1.0, true), (1.0, false), (0.5, true), (0.5, true)];
        assert_relative_eq!(calibration_error(answers.into_iter()), 0.5);
    }

    #[test]
    fn a_class_without_recordings_is_left_out_of_the_means() {
        let scores = Confusion(vec![vec![8, 1, 1], vec![1, 1, 0], vec![0, 0, 0]]).scores();
        assert_relative_eq!(scores.accuracy, 9.0 / 12.0);
        assert_relative_eq!(scores.balanced_accuracy, (0.8 + 0.5) / 2.0);
        assert_relative_eq!(scores.macro_f1, (16.0 / 19.0 + 0.5) / 2.0);
    }
}
