//! Single recordings: the worst, the least certain, and those whose labels would teach the most.

use itertools::Itertools;

use super::chart::Chart;
use super::gallery::{Gallery, picture};
use super::page::{Block, Figure, Section, Tile, embedded, percent, row};
use crate::data::manifest_to_label;
use crate::diagnose::{Case, Diagnosis, Sensor, Verdict, sensors, similarity};

const PICTURED: usize = 10;
const DOUBTS: usize = 6;
const NEIGHBOURS: usize = 2;
const TO_LABEL: usize = 50;
/// The least certain recordings, among which those to label are spread.
const SHORTLIST: usize = 4 * TO_LABEL;
const CHARTED_SENSORS: usize = 6;
const MOST_LISTED: usize = 500;

fn said(diagnosis: &Diagnosis) -> String {
    let note = if diagnosis.unfamiliar { ", unfamiliar" } else { "" };
    format!("{} {:.2}{note}", diagnosis.class, diagnosis.confidence)
}

/// With its unit.
fn peak(Diagnosis { measurements, .. }: &Diagnosis) -> Option<String> {
    let rounded: f32 = format!("{:.2e}", measurements.peak?).parse().ok()?;
    Some(measurements.unit.map_or(rounded.to_string(), |unit| format!("{rounded} {unit}")))
}

fn figure(case @ Case { entry, diagnosis }: &Case) -> Figure {
    let others = diagnosis.probabilities.iter().filter(|(class, _)| **class != diagnosis.class);
    let second = others.max_by(|a, b| a.1.total_cmp(b.1)).filter(|(_, share)| **share >= 0.01);
    let second = second.map(|(class, share)| format!("or {class} {share:.2}"));
    let label = entry.class.as_ref().map(|class| format!("labelled {class}"));
    let details = [second, label, peak(diagnosis).map(|peak| format!("peak {peak}"))];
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

fn worst_first(cases: &[Case]) -> impl Iterator<Item = &Case> {
    cases.iter().sorted_by(|Case { diagnosis: a, .. }, Case { diagnosis: b, .. }| {
        a.verdict.cmp(&b.verdict).then(b.defect_probability.total_cmp(&a.defect_probability))
    })
}

pub fn least_certain(cases: &[Case], gallery: &Gallery) -> Section {
    let note = "Each stands beside the labelled training recordings that it most resembles, where \
                the run's folder has them.";
    by_doubt(cases.iter()).take(DOUBTS).fold(
        Section::new("Least certain", note),
        |section, case| {
            let nearest = gallery.resembling(case).take(NEIGHBOURS);
            section.with(Block::Likeness, [figure(case)].into_iter().chain(nearest))
        },
    )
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

pub fn worth_labelling(cases: &[Case]) -> Section {
    let wanted = to_label(cases);
    let mut section =
        Section::new("Worth labelling", "Doubtful recordings that differ from each other.");
    if wanted.iter().any(|case| case.entry.source.path().is_some()) {
        section.note += &format!(
            " The manifest lists {}. Fill in its class column, and train again from this run with those labels (docs/diagnosis.md, The labelling loop).",
            wanted.len()
        );
        let manifest =
            manifest_to_label(wanted.iter().map(|case| (&case.entry, said(&case.diagnosis))));
        section.blocks.push(Block::Download("to-label.csv", embedded("text/csv", &manifest)));
    }
    section.with(Block::Pictures, wanted.into_iter().take(PICTURED).map(figure))
}

pub fn verdicts(cases: &[Case]) -> Section {
    let tile = |name, count: usize| {
        let detail =
            format!("{} of {}", percent(count as f64 / cases.len().max(1) as f64), cases.len());
        Tile { name, value: count.to_string(), detail }
    };
    let found = || cases.iter().map(|case| &case.diagnosis);
    let counts =
        Verdict::ALL.map(|it| tile(it.name(), found().filter(|one| one.verdict == it).count()));
    let unfamiliar = tile("unfamiliar", found().filter(|one| one.unfamiliar).count());
    let warnings = found().filter_map(|one| one.warning.as_ref()).unique();
    Section::new("Verdicts", "Each recording for review has its reason under Recordings.")
        .with(Block::Tiles, counts.into_iter().chain([unfamiliar]))
        .with(Block::Lines, warnings.map(|warning| format!("Some file {warning}.")))
}

pub fn defects(cases: &[Case]) -> Section {
    let defects = worst_first(cases).filter(|case| case.diagnosis.verdict == Verdict::Defect);
    let varied = defects.unique_by(|case| (&case.entry.group, &case.diagnosis.class));
    let section = Section::new("Defects", "The surest of each class and sensor.");
    section.with(Block::Pictures, varied.take(PICTURED).map(figure))
}

pub fn by_sensor(cases: &[Case]) -> Section {
    let sensors = sensors(cases);
    let line = |one: &Sensor| {
        let [date, reason] =
            [&one.last_date, &one.reason].map(|text| text.as_deref().unwrap_or(""));
        let names =
            [&one.group, one.verdict.name(), &one.class, one.trend.unwrap_or("–"), date, reason];
        let counts = [one.defect, one.review, one.no_defect].map(|count| count.to_string());
        row(&names, counts.into_iter().chain([format!("{:.2}", one.defect_probability)]))
    };
    let history = |one: &Sensor| {
        let points = one.history.iter().zip(1..).map(|(&share, at)| [f64::from(at), share.into()]);
        (one.group.clone(), points.collect())
    };
    let dated = sensors.iter().filter(|one| one.trend.is_some()).take(CHARTED_SENSORS);
    let series = Some(dated.map(history).collect_vec()).filter(|series| !series.is_empty());
    let title = "Defect probability of the worst".to_owned();
    Section::new("Sensors", "The worst first. The trend compares the later half with the earlier.")
        .table(
            "sensor|verdict|class|trend|latest|reason|defect|review|no_defect|latest probability",
            6,
            sensors.iter().map(line),
        )
        .with(
            Block::Charts,
            series.map(|series| Chart::lines(title, "recordings, by date", series)),
        )
}

pub fn listed(cases: &[Case]) -> Section {
    let line = |Case { entry, diagnosis }: &Case| {
        let reason = diagnosis.reason.as_deref().unwrap_or("");
        let names = [&entry.source.name(), diagnosis.verdict.name(), &said(diagnosis), reason];
        let rate = diagnosis.measurements.pulses_per_s.map(|rate| format!("{rate:.1}"));
        let figures = [Some(format!("{:.2}", diagnosis.defect_probability)), peak(diagnosis), rate];
        row(&names, figures.map(|figure| figure.unwrap_or("–".into())))
    };
    let note = format!("The worst {} of {}.", cases.len().min(MOST_LISTED), cases.len());
    let rows = worst_first(cases).take(MOST_LISTED).map(line);
    Section::new("Recordings", note).table(
        "file|verdict|class|reason|defect probability|peak|pulses a second",
        4,
        rows,
    )
}
