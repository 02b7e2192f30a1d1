//! An evaluation as text.

use std::io::{Write, stdout};

use crate::diagnose::{Evaluation, Rate};

use crate::cli::text::one_line;

pub fn print(evaluation: &Evaluation) -> std::io::Result<()> {
    let Evaluation { split, overall, classes, sites, rates, .. } = evaluation;
    let mut out = stdout().lock();
    writeln!(out, "{} recordings, split: {split}", overall.recordings)?;
    if let Some(from) = evaluation.learned_from {
        writeln!(out, "the model {from}")?;
    }
    for (narrow, broad) in &evaluation.counted_as {
        writeln!(out, "no label is {narrow}, so it is counted as {broad}")?;
    }
    if !evaluation.untested.is_empty() {
        let untested = one_line(&evaluation.untested.join(", "));
        writeln!(out, "not tested, as no recording has the class: {untested}")?;
    }
    writeln!(out, "accuracy           {:.3}", overall.accuracy)?;
    writeln!(out, "balanced accuracy  {:.3}", overall.balanced_accuracy)?;
    writeln!(out, "macro F1           {:.3}", overall.macro_f1)?;
    writeln!(out, "calibration error  {:.3}", evaluation.calibration_error)?;
    for (name, rate @ Rate { count, of, interval: [low, high] }) in rates.named() {
        let share = rate.share();
        writeln!(out, "{name:18} {share:.3}  {count} of {of}, 95% interval {low:.3} to {high:.3}")?;
    }
    let width =
        classes.keys().chain(sites.keys()).map(|name| name.chars().count()).fold(5, usize::max);
    writeln!(
        out,
        "\n{:width$}  count  precision  recall     F1  diagnosed as each class",
        "class"
    )?;
    for ((name, class), row) in classes.iter().zip(&evaluation.confusion) {
        let (name, row) =
            (one_line(name), row.iter().map(|count| format!("{count:5}")).collect::<String>());
        let (count, precision, recall, f1) =
            (class.recordings, class.precision, class.recall, class.f1);
        writeln!(out, "{name:width$}  {count:5}  {precision:9.3}  {recall:6.3}  {f1:5.3} {row}")?;
    }
    writeln!(out, "\n{:width$}  count  accuracy  balanced", "site")?;
    for (name, site) in sites {
        let (count, accuracy, balanced) = (site.recordings, site.accuracy, site.balanced_accuracy);
        writeln!(out, "{:width$}  {count:5}  {accuracy:8.3}  {balanced:8.3}", one_line(name))?;
    }
    Ok(())
}
