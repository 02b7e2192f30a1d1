//! The reports of a run, an evaluation and diagnoses.

use std::path::Path;

use super::gallery::Gallery;
use super::page::{Page, Section};
use super::{cases, progress, scores};

use crate::data::encoding::Sample;
use crate::data::spread_over;
use crate::diagnose::{Case, Evaluation, Examiner, TrainedModel};
use crate::error::Result;
use crate::run::{RunFolder, StoredRun};

/// The unlabelled recordings among which those worth labelling are sought.
const MOST_CANDIDATES: usize = 10_000;
const EVALUATION: &str = "Evaluation";
const DIAGNOSIS: &str = "Diagnosis";

/// Whether `out` holds nothing, or a report that one command can write again. A training's cannot be.
pub fn may_replace(out: &Path) -> bool {
    let Ok(page) = std::fs::read(out) else { return !out.exists() };
    let page = String::from_utf8_lossy(&page);
    let is_titled = |title| page.contains(&format!("<title>{title} report · ssafl</title>"));
    page.is_empty() || [EVALUATION, DIAGNOSIS].into_iter().any(is_titled)
}

/// Writes the report of a run into its folder, with the examples that later reports show.
pub fn of_run(
    examiner: Examiner,
    folder: &RunFolder,
    training: &[Sample],
    evaluation: Option<&Evaluation>,
) -> Result<()> {
    let unlabelled: Vec<_> = training.iter().filter(|one| one.entry.class.is_none()).collect();
    let shown = Gallery::choose(training).chain(spread_over(&unlabelled, MOST_CANDIDATES).copied());
    let cases = examiner.samples("reporting", shown)?.into_iter();
    let (labelled, candidates): (Vec<_>, Vec<_>) =
        cases.partition(|case| case.entry.class.is_some());
    let gallery = Gallery::new(&labelled);
    gallery.save(folder)?;

    let tested = evaluation.map_or(&candidates, |evaluation| &evaluation.cases);
    let mut page = about("Training", &folder.name(), examiner.model, tested);
    let labels = training.len() - unlabelled.len();
    page.facts
        .push(format!("Trained on {} recordings, {labels} of them labelled.", training.len()));
    page.sections.extend(evaluation.into_iter().flat_map(scores::sections));
    page.sections.push(gallery.typical());
    page.sections.extend(progress::sections(&folder.metrics()));
    page.sections.push(cases::least_certain(tested, &gallery));
    page.sections.push(cases::worth_labelling(&candidates));
    page.write(&folder.report_file())
}

/// A fleet's coordinator has no recordings, so its report has only the updates.
pub fn of_coordinator(folder: &RunFolder) -> Result<()> {
    let facts = vec![
        format!("Run {}.", folder.name()),
        "Scores and pictures stay at the sites, each of which has its own report.".into(),
    ];
    let sections = progress::sections(&folder.metrics());
    Page { title: "Fleet", facts, sections }.write(&folder.report_file())
}

pub fn of_evaluation(run: &StoredRun, evaluation: &Evaluation, out: &Path) -> Result<()> {
    let (mut page, gallery) =
        (about(EVALUATION, &run.name, &run.model, &evaluation.cases), gallery_of(run));
    let counted = |(narrow, broad)| format!("No label is {narrow}, so it is counted as {broad}.");
    page.facts.extend(evaluation.counted_as.iter().map(counted));
    page.sections.extend(scores::sections(evaluation));
    page.sections.push(cases::least_certain(&evaluation.cases, &gallery));
    page.sections.push(gallery.typical());
    page.write(out)
}

/// `errors` are about the files that could not be diagnosed.
pub fn of_diagnoses(run: &StoredRun, found: &[Case], errors: &[String], out: &Path) -> Result<()> {
    let mut page = about(DIAGNOSIS, &run.name, &run.model, found);
    page.sections.extend([
        cases::verdicts(found),
        Section::new("Unreadable files", "These were not diagnosed.").lines(errors),
        cases::by_sensor(found),
        cases::defects(found),
        cases::least_certain(found, &gallery_of(run)),
        cases::worth_labelling(found),
        cases::listed(found),
    ]);
    page.write(out)
}

fn gallery_of(run: &StoredRun) -> Gallery {
    run.folder.as_ref().map(Gallery::load).unwrap_or_default()
}

/// A page that opens with what its figures rest on.
fn about(title: &'static str, run: &str, model: &TrainedModel, shown: &[Case]) -> Page {
    let description = &model.description;
    let named = |(class, is_defect): (&String, bool)| {
        format!("{class}{}", if is_defect { "" } else { " (harmless)" })
    };
    let classes: Vec<_> =
        description.classes.iter().zip(description.defects()).map(named).collect();
    let mut facts = vec![format!("Run {run}: {}.", classes.join(", "))];
    facts.extend(
        description
            .learned_from
            .map(|from| format!("The model {from}, and has seen no real recording.")),
    );
    facts.push(match description.calibrations.iter().map(|own| own.recordings).sum() {
        0usize => "Confidence is not calibrated.".into(),
        count if description.learned_from.is_some() => {
            format!("Confidence is calibrated on {count} simulated recordings.")
        }
        count => format!("Confidence is calibrated on {count} validation recordings."),
    });
    if shown.iter().any(|case| case.entry.source.is_simulated()) {
        facts
            .push("The recordings are simulated, and say nothing of accuracy in the field.".into());
    }
    Page { title, facts, sections: Vec::new() }
}
