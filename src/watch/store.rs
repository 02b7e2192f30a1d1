//! What a watch keeps through restarts. A file's record, its sensor's new state and their events
//! are committed together, so a kill at any moment loses none of them.

use std::path::{Path, PathBuf};

use redb::{Builder, Database, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};
use serde::de::DeserializeOwned;

use super::event::SensorEvent;
use crate::error::{Error, Result};
use crate::files;
use crate::lock::Lock;

/// Another layout gets another name.
const FILE: &str = "watch-1.redb";
const CACHE_BYTES: usize = 4 << 20;
/// A hash of the file's place in the folder, and its [`Record`].
const FILES: TableDefinition<u128, (u64, u64)> = TableDefinition::new("files");
/// By name, as JSON.
const SENSORS: TableDefinition<&str, &str> = TableDefinition::new("sensors");

/// Events that have yet to reach someone, as JSON and in their order.
#[derive(Clone, Copy)]
pub struct Outbox(TableDefinition<'static, u64, &'static str>);

impl Outbox {
    pub const CALLER: Self = Self(TableDefinition::new("events"));
    pub const PROGRAM: Self = Self(TableDefinition::new("alarms"));
}

/// A file as it was last answered.
#[derive(Clone, Copy, PartialEq)]
pub struct Record {
    /// A hash of its stamp; 0 if it could not be read, so that it is tried again.
    pub stamp: u64,
    /// A hash of its answers' ids.
    pub answers: u64,
}

/// All that is committed at once.
#[derive(Default)]
pub struct Changes {
    pub files: Vec<(u128, Record)>,
    /// Names and JSON.
    pub sensors: Vec<(String, String)>,
    pub events: Vec<SensorEvent>,
}

pub struct Store {
    database: Database,
    path: PathBuf,
    _lock: Lock,
}

type Failure = Box<dyn std::error::Error>;

fn unusable(path: &Path) -> impl Fn(Failure) -> Error {
    let hint = "check the disk and its free space; if the file is damaged, move it away, and every \
                recording in the folder is answered again";
    move |error| Error::at(path, error, hint)
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let (lock, path) = (Lock::take(folder, "watch")?, folder.join(FILE));
        if !path.exists() {
            // Under another name until it is whole.
            let new = path.with_extension("new");
            files::remove(&new)?;
            Self::create(&new).map_err(unusable(&new))?;
            files::rename(&new, &path).map_err(files::cannot_write(&path))?;
        }
        let opened = Builder::new()
            .set_cache_size(CACHE_BYTES)
            .set_check_integrity_on_open(true)
            .open(&path);
        let database = opened.map_err(Failure::from).map_err(unusable(&path))?;
        Ok(Self { database, path, _lock: lock })
    }

    fn create(path: &Path) -> Result<(), Failure> {
        let database = Database::create(path)?;
        let writing = database.begin_write()?;
        writing.open_table(FILES)?;
        writing.open_table(SENSORS)?;
        writing.open_table(Outbox::CALLER.0)?;
        writing.open_table(Outbox::PROGRAM.0)?;
        Ok(writing.commit()?)
    }

    fn attempt<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Result<T> {
        work().map_err(unusable(&self.path))
    }

    fn write(&self, change: impl FnOnce(&WriteTransaction) -> Result<(), Failure>) -> Result<()> {
        self.attempt(|| {
            let writing = self.database.begin_write()?;
            change(&writing)?;
            Ok(writing.commit()?)
        })
    }

    pub fn record(&self, file: u128) -> Result<Option<Record>> {
        self.attempt(|| {
            let found =
                self.database.begin_read()?.open_table(FILES)?.get(file)?.map(|it| it.value());
            Ok(found.map(|(stamp, answers)| Record { stamp, answers }))
        })
    }

    pub fn sensors<T: DeserializeOwned>(&self) -> Result<Vec<(String, T)>> {
        self.attempt(|| {
            let (table, mut all) = (self.database.begin_read()?.open_table(SENSORS)?, Vec::new());
            for row in table.iter()? {
                let (name, json) = row?;
                all.push((name.value().into(), serde_json::from_str(json.value())?));
            }
            Ok(all)
        })
    }

    /// Each event goes into each of `outboxes`.
    pub fn commit(&self, changes: &Changes, outboxes: &[Outbox]) -> Result<()> {
        if changes.files.is_empty() && changes.sensors.is_empty() {
            return Ok(());
        }
        self.write(|writing| {
            let (mut files, mut sensors) =
                (writing.open_table(FILES)?, writing.open_table(SENSORS)?);
            for &(file, Record { stamp, answers }) in &changes.files {
                files.insert(file, (stamp, answers))?;
            }
            for (name, json) in &changes.sensors {
                sensors.insert(name.as_str(), json.as_str())?;
            }
            for outbox in outboxes {
                let mut table = writing.open_table(outbox.0)?;
                let next = table.last()?.map_or(0, |(number, _)| number.value() + 1);
                for (number, event) in (next..).zip(&changes.events) {
                    table.insert(number, serde_json::to_string(event)?.as_str())?;
                }
            }
            Ok(())
        })
    }

    /// Up to `most` of the events whose numbers are `wanted`, with those numbers.
    pub fn events(
        &self,
        outbox: Outbox,
        most: usize,
        wanted: impl Fn(u64) -> bool,
    ) -> Result<Vec<(u64, SensorEvent)>> {
        self.attempt(|| {
            let (table, mut found) =
                (self.database.begin_read()?.open_table(outbox.0)?, Vec::new());
            let rows =
                table.iter()?.filter(|row| row.as_ref().map_or(true, |row| wanted(row.0.value())));
            for row in rows.take(most) {
                let (number, json) = row?;
                found.push((number.value(), serde_json::from_str(json.value())?));
            }
            Ok(found)
        })
    }

    pub fn delivered(&self, outbox: Outbox, numbers: &[u64]) -> Result<()> {
        self.write(|writing| {
            let mut table = writing.open_table(outbox.0)?;
            Ok(numbers.iter().try_for_each(|number| table.remove(number).map(drop))?)
        })
    }
}
