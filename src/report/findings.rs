//! The first sections of a diagnosis report: how things stand, and where to act.

use itertools::Itertools;

use super::advice::name_of;
use super::cards::{Subject, cards};
use super::cases::{peak, pulse_rate, worst_first};
use super::experience::Experience;
use super::page::{Block, Section, Tile, counted, row};
use crate::diagnose::{Case, Day, Sensor, Verdict};

/// Those with the worst verdicts get a card, and the others only a row.
const MOST_SENSORS: usize = 100;
const MOST_RECORDINGS: usize = 24;
/// Where there are no more, those without a defect get one too.
const FEW: usize = 6;
/// For each finding in the summary.
const NAMED: usize = 6;
/// Of more sensors without a defect, only the names are given.
const MOST_SOUND_ROWS: usize = 50;

fn tiles<const N: usize>(counts: [(&'static str, usize); N], of: &str) -> [Tile; N] {
    counts.map(|(name, count)| Tile { name, value: count.to_string(), detail: format!("of {of}") })
}

fn with_verdict(cases: &[Case], verdict: Verdict) -> usize {
    cases.iter().filter(|case| case.diagnosis.verdict == verdict).count()
}

/// `sensors` is empty if the recordings have no groups.
pub fn summary(cases: &[Case], sensors: &[Sensor], day: Day) -> Section {
    let warnings = cases.iter().filter_map(|case| case.diagnosis.warning.as_ref()).unique();
    let warnings = warnings.map(|warning| format!("Some file {warning}."));

    if sensors.is_empty() {
        let counts = Verdict::ALL.map(|verdict| (verdict.name(), with_verdict(cases, verdict)));
        let note = "The recordings name no sensors, so each is judged on its own.";
        return (Section::new("Summary", note)
            .with(Block::Tiles, tiles(counts, &counted(cases.len(), "recording"))))
        .with(Block::Lines, warnings);
    }
    let count = |verdict, also: fn(&Sensor) -> bool| {
        sensors.iter().filter(|one| one.verdict == verdict && also(one)).count()
    };
    let counts = [
        ("defect", count(Verdict::Defect, |_| true)),
        ("of these, rising", count(Verdict::Defect, |one| one.activity == Some("rising"))),
        ("review", count(Verdict::Review, |one| one.silent_days.is_none())),
        ("silent", sensors.iter().filter(|one| one.silent_days.is_some()).count()),
        ("no_defect", count(Verdict::NoDefect, |_| true)),
    ];
    let recordings = counted(sensors.iter().map(|one| one.recordings).sum(), "recording");
    let mut note = format!("The state on {day}, from {recordings}.");
    if let Some(latest) = sensors.iter().filter_map(|one| one.last_date.as_ref()).max() {
        note += &format!(" The latest is of {}.", latest.replace('T', " "));
    }
    let of = counted(sensors.len(), "sensor");
    Section::new("Summary", note)
        .with(Block::Tiles, tiles(counts, &of))
        .with(Block::Lines, by_finding(sensors).into_iter().chain(warnings))
}

/// A line for each kind of defect, for review and for silence, with its worst sensors.
fn by_finding(sensors: &[Sensor]) -> Vec<String> {
    fn finding(one: &Sensor) -> Option<&str> {
        match one.verdict {
            Verdict::Defect => Some(name_of(&one.class)),
            Verdict::Review if one.silent_days.is_some() => Some("Silent"),
            Verdict::Review => Some("For review"),
            Verdict::NoDefect => None,
        }
    }
    let line = |name: &str| {
        let own = sensors.iter().filter(|one| finding(one) == Some(name)).collect_vec();
        let others = own.get(NAMED..).filter(|rest| !rest.is_empty());
        let others = others.map_or(String::new(), |rest| format!(" and {} more", rest.len()));
        format!("{name}: {}{others}.", own.iter().take(NAMED).map(|one| &one.group).join(", "))
    };
    sensors.iter().filter_map(finding).unique().map(line).collect()
}

pub fn worst(cases: &[Case], sensors: &[Sensor], experience: &Experience) -> Section {
    let (title, subjects, wanted) = if sensors.is_empty() {
        // Each class in turn, so that many recordings of one defect do not hide another.
        let mut ranks = std::collections::HashMap::<_, usize>::new();
        let ranked = worst_first(cases.iter()).map(|case| {
            let rank = ranks.entry((case.diagnosis.verdict, &case.diagnosis.class)).or_default();
            *rank += 1;
            ((case.diagnosis.verdict, *rank), Subject { case, sensor: None })
        });
        let ranked = ranked.sorted_by_key(|(rank, _)| *rank).map(|(_, subject)| subject);
        let wanted = cases.len() - with_verdict(cases, Verdict::NoDefect);
        ("Recordings to act on", ranked.take(MOST_RECORDINGS).collect_vec(), wanted)
    } else {
        let all = sensors.iter().map(|one| Subject { case: &cases[one.shown], sensor: Some(one) });
        let wanted = sensors.iter().filter(|one| one.verdict != Verdict::NoDefect).count();
        ("Sensors to act on", all.take(MOST_SENSORS).collect(), wanted)
    };
    let shown = if subjects.len() <= FEW { subjects.len() } else { wanted.min(subjects.len()) };
    let mut note = match sensors.is_empty() {
        true => "Defects come first, each class in turn.".to_owned(),
        false => {
            "Defects come first: those that persist, then those that rise, then the largest.".into()
        }
    };
    if shown < wanted {
        note += &format!(" These are the first {shown} of {wanted}; a table below has more.");
    }
    note += " In a pattern, blue is few pulses and red is many.";
    Section::new(title, note).with(Block::Cards, cards(&subjects[..shown], cases, experience))
}

pub fn all_sensors(sensors: &[Sensor]) -> Section {
    let line = |one: &Sensor| {
        let [since, latest] = [&one.defect_since, &one.last_date]
            .map(|date| date.as_deref().and_then(|date| date.get(..10)).unwrap_or("–"));
        let (activity, reason) = (one.activity.unwrap_or("–"), one.reason.as_deref().unwrap_or(""));
        let names = [&one.group, one.verdict.name(), &one.class, activity, since, latest, reason];
        let seen = format!("{} of {}", one.defect, one.recordings);
        row(&names, [peak(&one.measurements), pulse_rate(&one.measurements), seen])
    };
    let others = sensors.partition_point(|one| one.verdict != Verdict::NoDefect);
    let rows = if sensors.len() - others > MOST_SOUND_ROWS { others } else { sensors.len() };
    let sound = sensors[rows..].iter().map(|one| &one.group).sorted().join(", ");
    let note = "The worst first. The activity compares a defect's peak and pulse rate over the \
                later half of its dates with the earlier half.";
    let head = "sensor|verdict|class|activity|since|latest|reason|peak|pulses a second|defect in";
    (Section::new("All sensors", note).table(head, 7, sensors[..rows].iter().map(line)))
        .with(Block::Names, (rows < sensors.len()).then(|| format!("No defect: {sound}.")))
}
