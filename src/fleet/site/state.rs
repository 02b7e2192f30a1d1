//! What a site keeps in its run's folder, so that it can be killed at any moment.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::federation::{Examinations, Phase, SiteProgress, Sites, Update};
use crate::files;
use crate::fleet::disk;
use crate::fleet::protocol::{Id, Published, Receipt};
use crate::run::RunFolder;
use crate::watcher::Watcher;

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
    /// The fingerprint of the data that it began with.
    pub data: u64,
    /// The update that stays on disk until the coordinator says what became of it.
    pub held: Option<Id>,
    /// Of that update's file. The first release kept none.
    pub held_digest: Option<Id>,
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
        let record = Record {
            run,
            data,
            held: None,
            held_digest: None,
            rounds: [0; 2],
            included: Vec::new(),
            finished: false,
        };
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
        (self.record.held, self.record.held_digest) =
            (Some(update.clone()), Some(Id::of_content(file)));
        self.record.rounds[phase as usize] += 1;
        self.save()
    }

    pub fn held(&self, watcher: Watcher) -> Option<(Id, Vec<u8>)> {
        let (id, digest) = (self.record.held.clone()?, self.record.held_digest.as_ref());
        let is_whole = |file: &Vec<u8>| digest.is_none_or(|digest| *digest == Id::of_content(file));
        let file = std::fs::read(self.path(HELD)).ok().filter(is_whole);
        if file.is_none() {
            watcher.note("the update that this site kept is damaged, so it trains another");
        }
        Some((id, file?))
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

    /// A damaged state is dropped: Adam finds its moments again in a few steps.
    pub fn restore_optimiser(&self, site: &mut Sites, watcher: Watcher) -> Result<()> {
        let path = self.path(OPTIMISER);
        match path.exists().then(|| crate::weights::load::<OptimiserRecord>(&path)) {
            Some(Ok((tensors, record))) if record.phase == site.phase => {
                site.restore(&tensors, record.progress)?
            }
            Some(Err(_)) => {
                watcher.note(format!("{} is damaged; going on without it", path.display()));
                files::remove(&path)?;
            }
            _ => {}
        }
        // The moments may be some rounds old, but no round's batches should come twice.
        site.all[0].progress.rounds = self.record.rounds[site.phase as usize];
        if self.record.included.iter().any(|update| update.outvoted) {
            site.all[0].progress.examinations = Examinations::FAILED;
        }
        Ok(())
    }

    /// Keeps only what says which run this was.
    pub fn close(&mut self) -> Result<()> {
        self.record.finished = true;
        self.save().map(|()| disk::sweep(&self.folder.fleet_state(), |name| name == RECORD))
    }
}
