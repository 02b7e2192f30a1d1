//! Each sensor's state while it is watched, and the events that its changes make.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::event::{Change, SensorEvent, id};
use super::store::{Changes, Store};
use crate::data::folded;
use crate::diagnose::{Condition, Diagnosis, LearnedFrom, Rise, Verdict, local_time, median};
use crate::error::Result;

/// A sensor is silent after so many of its usual intervals, but not within the shortest time.
const MISSED_INTERVALS: u32 = 3;
const SHORTEST_SILENCE: Duration = Duration::from_secs(600);
/// The usual interval of a sensor that has sent one file.
const UNKNOWN_INTERVAL: Duration = Duration::from_secs(8 * 3600);
/// Files that come closer together are one delivery.
const ONE_DELIVERY: Duration = Duration::from_secs(10);
const INTERVALS_KEPT: usize = 5;

/// A sensor's new recording.
pub struct Heard<'a> {
    pub sensor: &'a str,
    pub file: String,
    pub answer: &'a str,
    pub diagnosis: &'a Diagnosis,
    pub recorded: DateTime,
}

#[derive(Serialize, Deserialize)]
struct Sensor {
    /// As it was first spelt.
    name: String,
    condition: Condition,
    /// Of its latest defect.
    class: Option<String>,
    /// Of the recording that came last, as are the next four.
    verdict: Verdict,
    file: String,
    answer: String,
    cycles: Option<usize>,
    learned_from: Option<LearnedFrom>,
    last_heard: SystemTime,
    /// Between its latest deliveries. It may record every minute, and deliver once a day.
    intervals: Vec<Duration>,
    is_silent: bool,
}

pub struct Sensors {
    /// By folded name.
    all: BTreeMap<String, Sensor>,
    changed: BTreeSet<String>,
    events: Vec<SensorEvent>,
}

impl Sensors {
    pub fn load(store: &Store) -> Result<Self> {
        let all = store.sensors()?.into_iter().collect();
        Ok(Self { all, changed: BTreeSet::new(), events: Vec::new() })
    }

    /// The length of the sensor's last recording.
    pub fn cycles(&self, sensor: &str) -> Option<usize> {
        self.all.get(&folded(sensor))?.cycles
    }

    pub fn hear(&mut self, heard: Heard, now: SystemTime) {
        let (key, Heard { diagnosis, recorded, .. }) = (folded(heard.sensor), &heard);
        let sensor = self.all.entry(key.clone()).or_insert_with(|| Sensor::new(heard.sensor, now));
        self.changed.insert(key);
        (sensor.verdict, sensor.cycles) = (diagnosis.verdict, diagnosis.evidence.profile.cycles);
        (sensor.file, sensor.answer) = (heard.file.clone(), heard.answer.into());
        let away = now.duration_since(sensor.last_heard).unwrap_or_default();
        sensor.learned_from = diagnosis.learned_from;
        // A dead sensor's recorder may well go on writing files.
        let is_alive = !diagnosis.evidence.blank;
        if is_alive {
            if away > ONE_DELIVERY {
                sensor.intervals.insert(0, away);
                sensor.intervals.truncate(INTERVALS_KEPT);
            }
            sensor.last_heard = now;
        }

        let before = sensor.condition.defect();
        let rise = sensor.condition.observe(*recorded, diagnosis);
        let after = sensor.condition.defect();
        if after.is_some() && after != before {
            sensor.class = Some(diagnosis.class.clone());
        }
        let back = (is_alive && std::mem::take(&mut sensor.is_silent))
            .then(|| (Change::RecordsAgain, format!("a file has come after {}", span(away))));
        let change = match (before, after) {
            (None, Some(_)) => Some((Change::EntersDefect, what_is_found(diagnosis))),
            (Some(last), None) => {
                Some((Change::LeavesDefect, format!("no defect since {}", written(last))))
            }
            _ => None,
        };
        // A new defect is an alarm already.
        let rise = rise.filter(|_| change.is_none());
        let rise = rise.map(|rise| (Change::ActivityRises, what_has_risen(&rise)));
        let changes = [back, change, rise].into_iter().flatten();
        self.events.extend(changes.map(|(change, reason)| sensor.event(change, *recorded, reason)));
    }

    /// `limit` stands for each sensor's own.
    pub fn find_silent(&mut self, limit: Option<Duration>, now: SystemTime) {
        for (key, sensor) in self.all.iter_mut().filter(|(_, sensor)| !sensor.is_silent) {
            let away = now.duration_since(sensor.last_heard).unwrap_or_default();
            if away > limit.unwrap_or(SHORTEST_SILENCE) && (limit.is_some() || sensor.is_late(away))
            {
                sensor.is_silent = true;
                let reason = format!("no usable file has come for {}", span(away));
                self.events.push(sensor.event(Change::FallsSilent, local_time(now), reason));
                self.changed.insert(key.clone());
            }
        }
    }

    /// Since the last call.
    pub fn changes(&mut self) -> Changes {
        let stored = |key: String| {
            let json = serde_json::to_string(&self.all[&key]).expect("a sensor is plain values");
            (key, json)
        };
        let sensors = std::mem::take(&mut self.changed).into_iter().map(stored).collect();
        Changes { sensors, events: std::mem::take(&mut self.events), ..Changes::default() }
    }
}

impl Sensor {
    fn new(name: &str, now: SystemTime) -> Self {
        Self {
            name: name.into(),
            condition: Condition::default(),
            class: None,
            verdict: Verdict::Review,
            file: String::new(),
            answer: String::new(),
            cycles: None,
            learned_from: None,
            last_heard: now,
            intervals: Vec::new(),
            is_silent: false,
        }
    }

    fn is_late(&self, away: Duration) -> bool {
        let recording = self.condition.interval().map(|interval| interval.unsigned_abs());
        let usual = recording.max(median(self.intervals.iter().copied()));
        away > MISSED_INTERVALS * usual.unwrap_or(UNKNOWN_INTERVAL)
    }

    fn event(&self, event: Change, at: DateTime, reason: String) -> SensorEvent {
        let parts = [event.name(), &self.name, &self.answer, &at.to_string()];
        SensorEvent {
            event,
            id: id(&parts.map(str::as_bytes)),
            group: self.name.clone(),
            date: written(at),
            verdict: match self.condition.defect() {
                Some(_) => Verdict::Defect,
                None if self.is_silent => Verdict::Review,
                // A late recording of a defect that has ended does not bring it back.
                None => self.verdict.max(Verdict::Review),
            },
            class: self.class.clone(),
            reason,
            file: self.file.clone(),
            answer: self.answer.clone(),
            learned_from: self.learned_from,
        }
    }
}

fn what_is_found(found @ Diagnosis { class, sources, .. }: &Diagnosis) -> String {
    let defects = if sources.is_empty() { class.clone() } else { sources.join(" and ") };
    found.measurements.summary().map_or(defects.clone(), |figures| format!("{defects}: {figures}"))
}

fn what_has_risen(&Rise { peak_factor, pulses_factor, since }: &Rise) -> String {
    let since = written(since);
    format!(
        "since {since}, the peak is {peak_factor:.1} times and the pulse rate {pulses_factor:.1} times as high"
    )
}

fn written(time: DateTime) -> String {
    format!("{time:.0}")
}

fn span(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} minutes", seconds / 60),
        seconds @ ..172_800 => format!("{} hours", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_three_usual_intervals_and_is_told_once() {
        let minutes = |count: u64| Duration::from_secs(60 * count);
        let start = SystemTime::UNIX_EPOCH;
        let sensor = |(name, intervals): (&str, &[u64])| {
            let intervals = intervals.iter().copied().map(minutes).collect();
            (name.to_owned(), Sensor { intervals, ..Sensor::new(name, start) })
        };
        let all = [("quick", &[1, 900, 1][..]), ("hourly", &[60, 60]), ("new", &[])].map(sensor);
        let mut sensors = Sensors { all: all.into(), changed: BTreeSet::new(), events: Vec::new() };
        let told = [9, 11, 179, 181, 1439, 1441, 9999].map(|minute| {
            sensors.find_silent(None, start + minutes(minute));
            sensors.changes().events.into_iter().map(|event| event.group).collect::<String>()
        });
        assert_eq!(told, ["", "quick", "", "hourly", "", "new", ""]);
    }
}
