//! What a site keeps in its run's folder, so that it can be killed at any moment.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::federation::{LocalSites, Phase, SiteProgress, Update};
use crate::files;
use crate::fleet::disk;
use crate::fleet::protocol::{Fate, Id, Published};
use crate::run::RunFolder;

const NOTES: &str = "site.json";
const HELD: &str = "update.safetensors";
const OPTIMISER: &str = "optimiser.safetensors";

pub struct Diary<'a> {
    folder: &'a RunFolder,
    pub notes: Notes,
}

#[derive(Serialize, Deserialize)]
pub struct Notes {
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
struct OptimiserNotes {
    phase: Phase,
    progress: Vec<SiteProgress>,
}

impl<'a> Diary<'a> {
    pub fn open(folder: &'a RunFolder) -> Result<Option<Self>> {
        Ok(disk::read_json(&folder.fleet_state().join(NOTES))?.map(|notes| Self { folder, notes }))
    }

    pub fn begin(folder: &'a RunFolder, run: Id, data: u64) -> Result<Self> {
        let notes =
            Notes { run, data, held: None, rounds: [0; 2], included: Vec::new(), finished: false };
        let diary = Self { folder, notes };
        diary.save()?;
        folder.write_metrics(&diary.notes.included).map(|()| diary)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.fleet_state().join(name)
    }

    fn save(&self) -> Result<()> {
        disk::write_json(&self.path(NOTES), &self.notes)
    }

    pub fn hold(&mut self, phase: Phase, update: &Id, file: &[u8]) -> Result<()> {
        files::replace(&self.path(HELD), file)?;
        self.notes.held = Some(update.clone());
        self.notes.rounds[phase as usize] += 1;
        self.save()
    }

    pub fn held(&self) -> Result<Option<(Id, Vec<u8>)>> {
        self.notes.held.clone().map(|id| Ok((id, files::read(&self.path(HELD))?))).transpose()
    }

    pub fn release(&mut self, fate: &Fate) -> Result<()> {
        self.notes.held = None;
        if let Fate::Included(update) = fate {
            self.notes.included.push(update.clone());
        }
        self.save()?;
        self.folder.write_metrics(&self.notes.included)
    }

    /// A phase's start is fetched only once.
    pub fn download(&self, model: Published) -> PathBuf {
        match model {
            Published::Version(..) => self.path("version.safetensors"),
            _ => self.path(&model.file_name()),
        }
    }

    /// Adam's moments and the target network stay with the site.
    pub fn save_optimiser(&self, local: &LocalSites) -> Result<()> {
        let (tensors, progress) = local.snapshot()?;
        if let Some(name) = tensors.first_not_finite() {
            return Err(Error::Diverged(name.into()));
        }
        crate::weights::save(
            &self.path(OPTIMISER),
            &tensors,
            &OptimiserNotes { phase: local.phase, progress },
        )
    }

    pub fn restore_optimiser(&self, local: &mut LocalSites) -> Result<()> {
        let path = self.path(OPTIMISER);
        let saved =
            path.exists().then(|| crate::weights::load::<OptimiserNotes>(&path)).transpose()?;
        if let Some((tensors, notes)) = saved.filter(|(_, notes)| notes.phase == local.phase) {
            local.restore(&tensors, notes.progress)?;
        }
        // The moments may be some rounds old, but no round's batches should come twice.
        local.sites[0].progress.rounds = self.notes.rounds[local.phase as usize];
        Ok(())
    }

    /// Keeps only what says which run this was.
    pub fn close(&mut self) -> Result<()> {
        self.notes.finished = true;
        self.save().map(|()| disk::sweep(&self.folder.fleet_state(), |name| name == NOTES))
    }
}
