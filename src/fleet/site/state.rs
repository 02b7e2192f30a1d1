//! What a site keeps in its run's folder, so that it can be killed at any moment.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::federation::{Phase, SiteProgress, Sites, Update};
use crate::files;
use crate::fleet::disk;
use crate::fleet::protocol::{Id, Published, Receipt};
use crate::run::RunFolder;

const RECORD: &str = "site.json";
const HELD: &str = "update.safetensors";
const OPTIMISER: &str = "optimiser.safetensors";

pub struct SiteState<'a> {
    folder: &'a RunFolder,
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub run: Id,
    /// The data's fingerprint.
    pub data: u64,
    /// The update that stays on disk until the coordinator says what became of it.
    pub held: Option<Id>,
    /// Rounds trained in each phase, whether they counted or not.
    pub rounds: [usize; 2],
    pub included: Vec<Update>,
    pub finished: bool,
}

#[derive(Serialize, Deserialize)]
struct OptimiserRecord {
    phase: Phase,
    progress: Vec<SiteProgress>,
}

impl<'a> SiteState<'a> {
    pub fn open(folder: &'a RunFolder) -> Result<Option<Self>> {
        Ok(disk::read_json(&folder.fleet_state().join(RECORD))?
            .map(|record| Self { folder, record }))
    }

    pub fn begin(folder: &'a RunFolder, run: Id, data: u64) -> Result<Self> {
        let record =
            Record { run, data, held: None, rounds: [0; 2], included: Vec::new(), finished: false };
        let state = Self { folder, record };
        state.save()?;
        folder.write_metrics(&state.record.included).map(|()| state)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.fleet_state().join(name)
    }

    fn save(&self) -> Result<()> {
        disk::write_json(&self.path(RECORD), &self.record)
    }

    pub fn hold(&mut self, phase: Phase, update: &Id, file: &[u8]) -> Result<()> {
        files::replace(&self.path(HELD), file)?;
        self.record.held = Some(update.clone());
        self.record.rounds[phase as usize] += 1;
        self.save()
    }

    pub fn held(&self) -> Result<Option<(Id, Vec<u8>)>> {
        self.record.held.clone().map(|id| Ok((id, files::read(&self.path(HELD))?))).transpose()
    }

    pub fn release(&mut self, receipt: &Receipt) -> Result<()> {
        self.record.held = None;
        if let Receipt::Included(update) = receipt {
            self.record.included.push(update.clone());
        }
        self.save()?;
        self.folder.write_metrics(&self.record.included)
    }

    /// A phase's start is fetched only once.
    pub fn download(&self, model: Published) -> PathBuf {
        match model {
            Published::Version(..) => self.path("version.safetensors"),
            _ => self.path(&model.file_name()),
        }
    }

    /// Adam's moments and the target network stay with the site.
    pub fn save_optimiser(&self, site: &Sites) -> Result<()> {
        let (tensors, progress) = site.snapshot()?;

        crate::weights::save(
            &self.path(OPTIMISER),
            &tensors,
            &OptimiserRecord { phase: site.phase, progress },
        )
    }

    pub fn restore_optimiser(&self, site: &mut Sites) -> Result<()> {
        let path = self.path(OPTIMISER);
        let saved =
            path.exists().then(|| crate::weights::load::<OptimiserRecord>(&path)).transpose()?;
        if let Some((tensors, record)) = saved.filter(|(_, record)| record.phase == site.phase) {
            site.restore(&tensors, record.progress)?;
        }
        // The moments may be some rounds old, but no round's batches should come twice.
        site.all[0].progress.rounds = self.record.rounds[site.phase as usize];
        Ok(())
    }

    /// Keeps only what says which run this was.
    pub fn close(&mut self) -> Result<()> {
        self.record.finished = true;
        self.save().map(|()| disk::sweep(&self.folder.fleet_state(), |name| name == RECORD))
    }
}
