//! The watch's loop: from changed files to answers, and from answers to events.
//!
//! An answer is handed over before its file is recorded as answered, and an event before it leaves
//! its outbox. So a kill can repeat either, and can lose neither.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;
use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::alarms::Alarms;
use super::arrivals::{Arrival, Arrivals};
use super::event::{Finding, digest, id};
use super::folders::{Folders, Stamp};
use super::notifications::{Notifications, Writer};
use super::options::Watch;
use super::sensors::{Heard, Sensors};
use super::store::{Outbox, Record, Store};
use crate::data::{Catalog, Entry, Format, Source};
use crate::diagnose::{Diagnoser, Diagnosis, local_time};
use crate::error::{Error, Result};
use crate::watcher::Watcher;

const POLL: Duration = Duration::from_millis(250);
/// While the alarm program runs.
const QUICK_POLL: Duration = Duration::from_millis(5);
/// Files that are committed together, and so the most that a kill repeats.
const BATCH: usize = 64;
/// A file that looks cut short may only be paused. It gets so many times `settle` to go on.
const PATIENCE: u32 = 10;
/// An unreadable file is tried again after as long as it has been there, and at least this often.
const LONGEST_RETRY: Duration = Duration::from_secs(3600);

type Answer = (Entry, Result<Diagnosis>);

struct Service<'a, F> {
    watch: &'a Watch,
    catalog: &'a Catalog,
    diagnoser: &'a mut Diagnoser,
    watcher: Watcher<'a>,
    found: F,
    store: Store,
    sensors: Sensors,
    alarms: Option<Alarms>,
    notifications: Notifications,
    folders: Folders,
    arrivals: Arrivals,
    /// The causes for which files could not be listed, so that each is told once.
    refusals: HashSet<String>,
}

impl Watch {
    pub(crate) fn run<E: From<Error>>(
        &self,
        catalog: &Catalog,
        diagnoser: &mut Diagnoser,
        watcher: Watcher,
        found: impl FnMut(Finding) -> Result<(), E>,
    ) -> Result<(), E> {
        let unusable =
            |path: &Path, error| Error::at(path, error, "name a folder that can be read");
        self.folder.read_dir().map_err(|error| unusable(&self.folder, error))?;
        // What is wrong with the options shows without any file.
        catalog.of_files([]).map_err(Error::from)?;
        let alarms = self.on_alarm.as_deref().map(Alarms::new).transpose()?;
        let real = |path: &PathBuf| path.canonicalize().map_err(|error| unusable(path, error));
        if self.state.exists() && real(&self.state)? == real(&self.folder)? {
            let hint = "give `Watch::state` a folder of its own";
            return Err(Error::at(&self.state, "is the watched folder", hint).into());
        }
        let store = Store::open(&self.state)?;
        let mut notifications = Notifications::new();
        self.listen(&mut notifications, watcher);
        Service {
            watch: self,
            catalog,
            diagnoser,
            watcher,
            found,
            sensors: Sensors::load(&store)?,
            store,
            alarms,
            notifications,
            folders: Folders::new(&self.folder, real(&self.state)?),
            arrivals: Arrivals::new(self.settle),
            refusals: HashSet::new(),
        }
        .run()
    }

    fn listen(&self, notifications: &mut Notifications, watcher: Watcher) {
        if let Some(error) =
            (!self.once).then(|| notifications.listen(&self.folder).err()).flatten()
        {
            watcher.warn(format!(
                "the folder is only polled, as the system refused to watch it: {error}"
            ));
        }
    }

    /// A hash of the file's place in the folder, which stays if the whole folder moves.
    fn key(&self, file: &Path) -> u128 {
        let below = file.strip_prefix(&self.folder).unwrap_or(file);
        digest(&below.iter().map(|name| name.as_encoded_bytes()).collect_vec())
    }

    /// Its group, or else its folder.
    fn sensor_of(&self, entry: &Entry) -> String {
        let folder = entry.source.path().and_then(Path::parent).unwrap_or(&self.folder);
        let below = folder.strip_prefix(&self.folder).ok().filter(|it| !it.as_os_str().is_empty());
        let name = below.or(self.folder.file_name().map(Path::new)).unwrap_or(&self.folder);
        entry.group.clone().unwrap_or_else(|| name.display().to_string())
    }
}

fn stamp_hash(Stamp { bytes, modified }: Stamp) -> u64 {
    let since = modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    digest(&[&bytes.to_le_bytes(), &since.as_nanos().to_le_bytes()]) as u64
}

/// Its date, or else its file's time. A clock that runs far ahead must not make every later
/// recording old, so the present stands for such a date.
fn recorded(date: Option<&str>, stamp: Stamp, now: SystemTime) -> DateTime {
    let time =
        date.and_then(|date| date.parse().ok()).unwrap_or_else(|| local_time(stamp.modified));
    let now = local_time(now);
    if time.duration_since(now) > SignedDuration::from_hours(24) { now } else { time }
}

impl<E: From<Error>, F: FnMut(Finding) -> Result<(), E>> Service<'_, F> {
    fn run(mut self) -> Result<(), E> {
        self.take_changed()?;
        let (began, mut polled) = (Instant::now(), Instant::now());
        self.watcher.note(format!("watching {}", self.watch.folder.display()));
        if self.watch.name_pattern.is_none() {
            self.watcher.note("with no name pattern, each folder counts as one sensor");
        }
        self.tell_events()?;
        let mut has_caught_up = false;
        while !(self.watcher.should_stop)() {
            let is_alarming = self.alarms.as_ref().is_some_and(Alarms::is_running);
            if self.watch.once && has_caught_up && !is_alarming {
                break;
            }
            let pause =
                if is_alarming { QUICK_POLL } else { POLL.saturating_sub(polled.elapsed()) };
            self.hear(self.arrivals.idle_for().map_or(pause, |idle| idle.min(pause)))?;
            self.answer_settled()?;
            if polled.elapsed() >= POLL {
                polled = Instant::now();
                self.poll()?;
                // A sensor's files may be among those that came while no watch ran.

                has_caught_up = has_caught_up || self.arrivals.has_answered_until(began);
                if has_caught_up {
                    self.sensors.find_silent(self.watch.silent_after, SystemTime::now());
                    self.commit(Vec::new())?;
                }
            }
            if let Some(alarms) = &mut self.alarms {
                alarms.collect(&self.store, self.watcher)?;
                alarms.start(&self.store, self.watcher)?;
            }
        }
        while let Some(alarms) = self.alarms.as_mut().filter(|alarms| alarms.is_running()) {
            std::thread::sleep(QUICK_POLL);
            alarms.collect(&self.store, self.watcher)?;
        }
        Ok(())
    }

    /// Waits for up to `time` for the system to tell of changes.
    fn hear(&mut self, time: Duration) -> Result<()> {
        for (path, writer) in self.notifications.within(time).into_iter().dedup() {
            self.folders.notice(&path);
            self.take_changed()?;
            writer.into_iter().for_each(|writer| self.arrivals.set_writer(&path, writer));
        }
        if self.notifications.has_dropped() {
            self.folders.list_all_again();
            self.arrivals.forget_writers();
        }
        Ok(())
    }

    fn poll(&mut self) -> Result<()> {
        if self.watch.once {
            return Ok(());
        }
        let had_root = self.folders.has_root();
        self.folders.poll();
        if !had_root && self.folders.has_root() {
            self.watcher.note(format!("{} can be read again", self.watch.folder.display()));
            self.watch.listen(&mut self.notifications, self.watcher);
        }
        self.take_changed()
    }

    fn take_changed(&mut self) -> Result<()> {
        for (folder, error) in self.folders.lost.drain(..) {
            self.watcher.warn(format!("{}: {error}; the watch keeps trying", folder.display()));
        }
        let now = Instant::now();
        for (path, stamp) in std::mem::take(&mut self.folders.changed) {
            let record = self.store.record(self.watch.key(&path))?;
            if record.is_none_or(|record| record.stamp != stamp_hash(stamp)) {
                self.arrivals.add(path, stamp, now);
            }
        }
        Ok(())
    }

    fn answer_settled(&mut self) -> Result<(), E> {
        let pattern = self.watch.name_pattern.as_ref();
        let date = |one: &Arrival| pattern?.date_of(&one.path)?.parse::<DateTime>().ok();
        let mut batch = self.arrivals.take(BATCH, |one| (date(one), one.stamp.modified));
        batch.retain(|one| self.is_unchanged(one));
        let batch = batch.into_iter().unique_by(|one| one.path.clone()).collect_vec();
        if batch.is_empty() {
            return Ok(());
        }
        let (entries, mut answers) = (self.list(&batch), Vec::new());
        self.diagnoser.diagnose_files(&entries, Watcher::NONE, |entry, result| {
            answers.push((entry.clone(), result));
            Ok::<_, Error>(())
        })?;
        // A writer may have gone on meanwhile.
        self.hear(Duration::ZERO)?;
        let (mut answers, mut records) = (answers.into_iter().peekable(), Vec::new());
        for arrival in batch {
            let is_own = |(entry, _): &Answer| entry.source.path() == Some(&arrival.path);
            let own = answers.peeking_take_while(is_own).collect_vec();
            if self.is_unchanged(&arrival) {
                records.extend(self.answer(arrival, own)?);
            }
        }
        self.commit(records)
    }

    /// Whether the file is still as it was when it settled. If not, it must settle again.
    fn is_unchanged(&mut self, Arrival { path, stamp, .. }: &Arrival) -> bool {
        match Stamp::of(path) {
            _ if self.arrivals.is_waiting(path) => {}
            Ok(now) if now == *stamp => return true,
            Ok(now) => self.arrivals.add(path.clone(), now, Instant::now()),
            // It has gone, or its share has for a while.
            Err(_) => self.folders.forget(path),
        }
        false
    }

    /// The recordings of the files, but for those under a `dataset.toml` that is at fault.
    fn list(&mut self, files: &[Arrival]) -> Vec<Entry> {
        match self.catalog.of_files(files.iter().map(|one| one.path.clone())) {
            Ok(entries) => entries,
            Err(_) if files.len() > 1 => files.chunks(1).flat_map(|one| self.list(one)).collect(),
            Err(error) => {
                if self.refusals.insert(error.to_string()) {
                    self.watcher.warn(format!("files wait, because of {error}"));
                }
                Vec::new()
            }
        }
    }

    /// Whether a file may be only the first part of what its writer has for it. Text that is cut
    /// at a line's end can still be read; any other format cannot.
    fn may_be_cut(&self, arrival: &Arrival, answers: &[Answer]) -> bool {
        let format = Format::of(&arrival.path);
        let is_doubtful = |(entry, result): &Answer| {
            let Ok(Diagnosis { evidence, .. }) = result else {
                return format.is_some() && !entry.source.is_misnamed();
            };
            let usual = self.sensors.cycles(&self.watch.sensor_of(entry));
            format == Some(Format::Text)
                && match evidence.profile.cycles.zip(usual).filter(|_| evidence.profile.is_sequence)
                {
                    Some((cycles, usual)) => cycles < usual,
                    None => arrival.writer != Writer::Done,
                }
        };
        answers.iter().any(is_doubtful)
    }

    /// Hands over a file's answers unless they are known or may be premature, and returns its record.
    fn answer(
        &mut self,
        mut arrival: Arrival,
        answers: Vec<Answer>,
    ) -> Result<Option<(u128, Record)>, E> {
        let (age, patience) = (arrival.since.elapsed(), PATIENCE * self.watch.settle);
        if age < patience && self.may_be_cut(&arrival, &answers) {
            let until = arrival.since + patience.min(2 * age);
            self.arrivals.postpone(arrival, until);
            return Ok(None);
        }
        let key = self.watch.key(&arrival.path);
        let id_of = |(entry, result): &Answer| {
            let part =
                if let Source::File { part: Some(part), .. } = entry.source { part } else { 0 };
            let content = result.as_ref().map_or(u64::MAX, |found| found.evidence.fingerprint);
            id(&[&key.to_le_bytes(), &(part as u64).to_le_bytes(), &content.to_le_bytes()])
        };
        let ids = answers.iter().map(id_of).collect_vec();
        let is_read = !answers.is_empty() && answers.iter().all(|(_, result)| result.is_ok());
        let record = Record {
            stamp: if is_read { stamp_hash(arrival.stamp) } else { 0 },
            answers: digest(&ids.iter().map(String::as_bytes).collect_vec()) as u64,
        };
        // A file that was only touched, or that fails again, is no news.
        let known = self.store.record(key)?;
        if known.is_none_or(|known| known.answers != record.answers) {
            for (id, (entry, result)) in ids.into_iter().zip(answers) {
                if let Ok(diagnosis) = &result {
                    let (now, sensor) = (SystemTime::now(), &self.watch.sensor_of(&entry));
                    let recorded = recorded(diagnosis.date(&entry), arrival.stamp, now);
                    let file = entry.source.name();
                    self.sensors
                        .hear(Heard { sensor, file, answer: &id, diagnosis, recorded }, now);
                }
                (self.found)(Finding::Answer { id, entry, result })?;
            }
        }
        // A share may have failed for a moment, or someone may yet mend a `dataset.toml`.
        if !is_read && Format::of(&arrival.path).is_some() {
            arrival.is_named = true;
            self.arrivals.postpone(arrival, Instant::now() + age.min(LONGEST_RETRY));
        }
        Ok((known != Some(record)).then_some((key, record)))
    }

    fn commit(&mut self, files: Vec<(u128, Record)>) -> Result<(), E> {
        let mut changes = self.sensors.changes();
        changes.files = files;
        let outboxes = [Outbox::CALLER, Outbox::PROGRAM];
        self.store.commit(&changes, &outboxes[..1 + usize::from(self.alarms.is_some())])?;
        if changes.events.is_empty() { Ok(()) } else { self.tell_events() }
    }

    fn tell_events(&mut self) -> Result<(), E> {
        let (numbers, events): (Vec<_>, Vec<_>) =
            self.store.events(Outbox::CALLER, usize::MAX, |_| true)?.into_iter().unzip();
        events.into_iter().try_for_each(|event| (self.found)(Finding::Event(event)))?;
        Ok(self.store.delivered(Outbox::CALLER, &numbers)?)
    }
}
