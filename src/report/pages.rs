//! The reports of a run, an evaluation and diagnoses.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::experience::Experience;
use super::gallery::Gallery;
use super::page::{Page, Section, counted};
use super::{cases, findings, progress, scores};

use crate::data::encoding::Sample;
use crate::data::spread_over;
use crate::diagnose::{Case, Day, Evaluation, Examiner, TrainedModel, sensors};
use crate::error::Result;
use crate::run::{RunFolder, StoredRun};

/// The unlabelled recordings among which those worth labelling are sought.
const MOST_CANDIDATES: usize = 10_000;
const MOST_ERRORS: usize = 100;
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
    page.sections.push(cases::worth_labelling(&candidates, folder.path())?.0);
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
    let merged = |(narrow, broad)| format!("No label is {narrow}, so it is counted as {broad}.");
    page.facts.extend(evaluation.counted_as.iter().map(merged));
    page.sections.extend(scores::sections(evaluation));
    page.sections.push(cases::least_certain(&evaluation.cases, &gallery));
    page.sections.push(gallery.typical());
    page.write(out)
}

/// `errors` are about the files that could not be diagnosed. Returns the manifest to be labelled
/// that it wrote beside `out`, if any.
pub fn of_diagnoses(
    run: &StoredRun,
    found: &[Case],
    errors: &[String],
    as_of: Option<Day>,
    out: &Path,
) -> Result<Option<PathBuf>> {
    let mut page = about(DIAGNOSIS, &run.name, &run.model, found);
    let (sensors, experience) = (sensors(found, as_of), Experience::of(run));
    let (to_label, manifest) = cases::worth_labelling(found, out.parent().unwrap_or(out))?;
    let unreadable = format!("{} could not be diagnosed.", counted(errors.len(), "file"));
    page.sections.extend([
        findings::summary(found, &sensors, as_of.unwrap_or_else(Day::today)),
        findings::worst(found, &sensors, &experience),
        findings::all_sensors(&sensors),
        Section::new("Unreadable files", unreadable)
            .lines(&errors[..errors.len().min(MOST_ERRORS)]),
        experience.section(&about_model(&run.name, &run.model)),
        cases::least_certain(found, &gallery_of(run)),
        to_label,
    ]);
    // A sensor's row stands for its recordings.
    let alone = found.iter().filter(|case| case.entry.group.is_none());
    page.sections.push(cases::listed(&alone.collect_vec()));
    page.write(out).map(|()| manifest)
}

fn gallery_of(run: &StoredRun) -> Gallery {
    run.folder.as_ref().map(Gallery::load).unwrap_or_default()
}

/// A page that opens with what its figures rest on. That of diagnoses has a section for the model.
fn about(title: &'static str, run: &str, model: &TrainedModel, shown: &[Case]) -> Page {
    let mut facts = if title == DIAGNOSIS { Vec::new() } else { about_model(run, model) };
    let learned = model.description.learned_from;
    facts.extend(learned.map(|from| format!("The model {from}, and has seen no real recording.")));
    if shown.iter().any(|case| case.entry.source.is_simulated()) {
        facts
            .push("The recordings are simulated, and say nothing of accuracy in the field.".into());
    }
    Page { title, facts, sections: Vec::new() }
}

/// Its classes and its calibration.
fn about_model(run: &str, model: &TrainedModel) -> Vec<String> {
    let description = &model.description;
    let named = |(class, is_defect): (&String, bool)| {
        format!("{class}{}", if is_defect { "" } else { " (harmless)" })
    };
    let classes: Vec<_> =
        description.classes.iter().zip(description.defects()).map(named).collect();
    let calibration = match description.calibrations.iter().map(|own| own.recordings).sum() {
        0usize => "Confidence is not calibrated.".into(),
        count if description.learned_from.is_some() => {
            format!("Confidence is calibrated on {count} simulated recordings.")
        }
        count => format!("Confidence is calibrated on {count} validation recordings."),
    };
    vec![format!("Run {run}: {}.", classes.join(", ")), calibration]
}
