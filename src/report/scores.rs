//! An evaluation's figures.

use super::page::{Block, Matrix, Section, Tile, percent, row};
use crate::diagnose::{Evaluation, Rate};

pub fn sections(evaluation: &Evaluation) -> [Section; 2] {
    let Evaluation { split, overall, classes, sites, seen_in_training, .. } = evaluation;
    let mut note = format!("{} recordings; split: {split}. Intervals are 95%.", overall.recordings);
    if *seen_in_training > 0 {
        note += &format!(
            " The model was trained on {seen_in_training} of them, so the scores are too high."
        );
    }
    if !evaluation.untested.is_empty() {
        let untested = evaluation.untested.join(", ");
        note += &format!(" Not tested, as no recording has the class: {untested}.");
    }
    let accuracy = Tile {
        name: "balanced accuracy",
        value: percent(overall.balanced_accuracy),
        detail: format!("accuracy {}, macro F1 {:.3}", percent(overall.accuracy), overall.macro_f1),
    };
    let calibration = Tile {
        name: "calibration error",
        value: format!("{:.3}", evaluation.calibration_error),
        detail: "from confidence to accuracy".into(),
    };
    let rates = evaluation.rates.named().map(|(name, rate @ Rate { count, of, interval })| {
        let [low, high] = interval.map(percent);
        Tile {
            name,
            value: percent(rate.share()),
            detail: format!("{count} of {of}; {low} to {high}"),
        }
    });
    let line = |name: &str, count: usize, scores: [f64; 3]| {
        row(
            &[name],
            [count.to_string()].into_iter().chain(scores.map(|score| format!("{score:.3}"))),
        )
    };
    let by_class =
        classes.iter().map(|(name, c)| line(name, c.recordings, [c.precision, c.recall, c.f1]));
    let by_site = (sites.iter())
        .map(|(name, s)| line(name, s.recordings, [s.accuracy, s.balanced_accuracy, s.macro_f1]));
    let (title, counts) = ("Confusion".into(), evaluation.confusion.clone());
    [
        Section::new("Scores", note)
            .with(Block::Tiles, [accuracy].into_iter().chain(rates).chain([calibration])),
        Section::new("Classes and sites", "")
            .with(
                Block::Matrices,
                [Matrix { title, classes: classes.keys().cloned().collect(), counts }],
            )
            .table("class|count|precision|recall|F1", 1, by_class)
            .table("site|count|accuracy|balanced|macro F1", 1, by_site),
    ]
}
