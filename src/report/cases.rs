//! Single recordings: the worst, the least certain, and those whose labels would teach the most.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::gallery::{Gallery, picture};
use super::page::{Block, Figure, Section, embedded, row};
use crate::data::encoding::Measurements;
use crate::data::{manifest_to_label, place_to_label};
use crate::diagnose::{Case, Diagnosis, Verdict};
use crate::error::Result;
use crate::files;
use crate::vectors::similarity;

const PICTURED: usize = 10;
const DOUBTS: usize = 6;
const NEIGHBOURS: usize = 2;
const TO_LABEL: usize = 50;
/// The least certain recordings, among which those to label are spread.
const SHORTLIST: usize = 4 * TO_LABEL;

const MOST_LISTED: usize = 500;

fn said(diagnosis: &Diagnosis) -> String {
    let note = if diagnosis.unfamiliar { ", unfamiliar" } else { "" };
    format!("{} {:.2}{note}", diagnosis.class, diagnosis.confidence)
}

/// A table's cell, with its unit.
pub fn peak(measured: &Measurements) -> String {
    measured.peak.map_or("–".into(), |peak| measured.written(peak))
}

/// A table's cell, in pulses a second.
pub fn pulse_rate(measured: &Measurements) -> String {
    measured.pulses_per_s.map_or("–".into(), |rate| format!("{rate:.1}"))
}

fn figure(case @ Case { entry, diagnosis }: &Case) -> Figure {
    let others = diagnosis.probabilities.iter().filter(|(class, _)| **class != diagnosis.class);
    let second = others.max_by(|a, b| a.1.total_cmp(b.1)).filter(|(_, share)| **share >= 0.01);
    let second = second.map(|(class, share)| format!("or {class} {share:.2}"));
    let label = entry.class.as_ref().map(|class| format!("labelled {class}"));
    let details = [second, label, Some(format!("peak {}", peak(&diagnosis.measurements)))];
    let detail = details.iter().chain([&diagnosis.reason]).flatten().join("; ");
    let (verdict, picture, file) = (Some(diagnosis.verdict), picture(case), entry.source.name());
    Figure { picture, verdict, title: said(diagnosis), detail, file }
}

/// An unfamiliar recording's confidence counts for less the stranger it is.
fn certainty(Case { diagnosis, .. }: &Case) -> f32 {
    diagnosis.confidence / diagnosis.novelty.unwrap_or(1.0).max(1.0).powi(2)
}

/// The least certain first. A blank recording has nothing to show or to teach.
fn by_doubt<'a>(cases: impl Iterator<Item = &'a Case>) -> impl Iterator<Item = &'a Case> {
    let seen = cases.filter(|case| !case.diagnosis.evidence.blank);
    seen.sorted_by(|a, b| certainty(a).total_cmp(&certainty(b)))
}

pub fn worst_first<'a>(cases: impl Iterator<Item = &'a Case>) -> impl Iterator<Item = &'a Case> {
    cases.sorted_by(|Case { diagnosis: a, .. }, Case { diagnosis: b, .. }| {
        a.verdict.cmp(&b.verdict).then(b.defect_probability.total_cmp(&a.defect_probability))
    })
}

fn is_for_review(case: &Case) -> bool {
    case.diagnosis.verdict == Verdict::Review
}

pub fn least_certain(cases: &[Case], gallery: &Gallery) -> Section {
    let doubts = by_doubt(cases.iter().filter(|case| is_for_review(case))).take(DOUBTS);
    let mut section = Section::new("Least certain", "Recordings for review.");
    if gallery.is_empty() {
        return section.with(Block::Pictures, doubts.map(figure));
    }
    section.note += " Each stands beside the labelled training recordings that it most resembles.";
    doubts.fold(section, |section, case| {
        let nearest = gallery.resembling(case).take(NEIGHBOURS);
        section.with(Block::Likeness, [figure(case)].into_iter().chain(nearest))
    })
}

/// Each next one has the least sum of its certainty and its likeness to those before it.
fn to_label(cases: &[Case]) -> Vec<&Case> {
    let unlabelled = by_doubt(cases.iter().filter(|case| case.entry.class.is_none()));
    let distinct = unlabelled.unique_by(|case| case.diagnosis.evidence.fingerprint);
    let mut left = distinct.take(SHORTLIST).map(|case| (case, 0f32)).collect_vec();
    let cost = |&(case, nearest): &(&Case, f32)| certainty(case) + nearest;
    let mut chosen = Vec::new();
    while chosen.len() < TO_LABEL
        && let Some(next) = left.iter().map(cost).position_min_by(f32::total_cmp)
    {
        let (case, _) = left.remove(next);
        for (other, nearest) in &mut left {
            let [a, b] = [case, other].map(|one| &one.diagnosis.evidence.features);
            *nearest = nearest.max(similarity(a, b));
        }
        chosen.push(case);
    }
    chosen
}

/// With the manifest of those recordings, if it wrote one into `folder`.
pub fn worth_labelling(cases: &[Case], folder: &Path) -> Result<(Section, Option<PathBuf>)> {
    let wanted = to_label(cases);
    let note = "The recordings that the model is least sure of, and that differ from each other.";
    let (mut section, mut written) = (Section::new("Worth labelling", note), None);
    if wanted.iter().any(|case| case.entry.source.path().is_some()) {
        let manifest =
            manifest_to_label(wanted.iter().map(|case| (&case.entry, said(&case.diagnosis))));
        let path = written.insert(place_to_label(folder));
        files::replace(path, &manifest)?;
        section.note += &format!(
            " {} beside this report lists {}. Fill in its class column, and train again with those labels (docs/diagnosis.md, The labelling loop).",
            path.file_name().unwrap_or_default().display(),
            wanted.len()
        );
        section.blocks.push(Block::Download("to-label.csv", embedded("text/csv", &manifest)));
    }
    let doubtful = wanted.into_iter().filter(|case| is_for_review(case));
    Ok((section.with(Block::Pictures, doubtful.take(PICTURED).map(figure)), written))
}

pub fn listed(cases: &[&Case]) -> Section {
    let line = |Case { entry, diagnosis }: &Case| {
        let reason = diagnosis.reason.as_deref().unwrap_or("");
        let names = [&entry.source.name(), diagnosis.verdict.name(), &said(diagnosis), reason];
        let (probability, measured) = (diagnosis.defect_probability, &diagnosis.measurements);
        row(&names, [format!("{probability:.2}"), peak(measured), pulse_rate(measured)])
    };
    let note = format!("The worst {} of {}.", cases.len().min(MOST_LISTED), cases.len());
    let rows = worst_first(cases.iter().copied()).take(MOST_LISTED).map(line);
    Section::new("Recordings", note).table(
        "file|verdict|class|reason|defect probability|peak|pulses a second",
        4,
        rows,
    )
}
