//! Load recordings, train on them and diagnose new ones.
//!
//! ```
//! use ssafl::pipeline::{Dataset, Device, Model, Settings, train};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let scratch = tempfile::tempdir()?;
//! # let (folder, run) = (scratch.path().join("data"), scratch.path().join("run"));
//! # for (at, class) in ["noise", "void"].iter().cycle().take(20).enumerate() {
//! #     let row = |cycle: usize| format!("{}{}\n", "0,".repeat(127), (at * cycle + at) % 200 + 2);
//! #     std::fs::create_dir_all(folder.join(class))?;
//! #     std::fs::write(folder.join(format!("{class}/{at}.csv")), (0..3600).map(row).collect::<String>())?;
//! # }
//! # let file = folder.join("void/1.csv");
//! let device = Device::best()?;
//! let settings = Settings::default().with("downstream.rounds = 2")?;
//! train(&device, &Dataset::load(&folder, &settings)?, &settings, &run, |_| {})?;
//!
//! for (name, diagnosis) in Model::open(&run)?.diagnose(&device, [&file])? {
//!     let diagnosis = diagnosis?;
//!     println!("{name}: {} ({:?})", diagnosis.class, diagnosis.verdict);
//! }
//! # Ok(())
//! # }
//! ```

mod device;

use std::path::Path;

pub use self::device::Device;
use crate::data::encoding::Encoder;
use crate::data::{Catalog, Entry, simulator};
use crate::diagnose::{Diagnoser, TrainedModel};
pub use crate::diagnose::{Diagnosis, Evaluation, Verdict};
pub use crate::error::{Error, Result};
use crate::run;
use crate::run::{Job, Preset, RunFolder, Start};
pub use crate::watcher::Event;
use crate::watcher::Watcher;

/// How to train. `presets/default.toml` lists every setting.
#[derive(Clone, Debug)]
pub struct Settings(run::Settings);

impl Default for Settings {
    fn default() -> Self {
        Self(run::Settings::preset(Preset::Default))
    }
}

impl Settings {
    /// The paper's recipe.
    pub fn paper() -> Self {
        Self(run::Settings::preset(Preset::Paper))
    }

    /// These settings, changed where `toml` names one.
    pub fn with(&self, toml: &str) -> Result<Self> {
        let settings = self.0.with(toml)?;
        settings.check().map(|()| Self(settings))
    }
}

/// Recordings with their sites and classes. They are read when training starts.
#[derive(Clone, Debug)]
pub struct Dataset(Vec<Entry>);

impl Dataset {
    /// Lists a data folder or a manifest, as `ssafl train` does.
    pub fn load(path: impl AsRef<Path>, settings: &Settings) -> Result<Self> {
        Ok(Self(settings.0.catalog()?.scan(path.as_ref())?))
    }

    /// Four simulated sites, at which a share `labelled` of the recordings has its class.
    pub fn simulated(seed: u64, labelled: f32) -> Self {
        Self(simulator::fleet(seed, labelled))
    }
}

/// Trains with all sites in this process, and stores the run and its report in the folder `out`,
/// which must not hold one yet. Returns the scores on the held-out recordings, if there are any.
pub fn train(
    device: &Device,
    data: &Dataset,
    settings: &Settings,
    out: impl AsRef<Path>,
    progress: impl Fn(Event),
) -> Result<Option<Evaluation>> {
    let job = Job {
        executor: device.executor(),
        settings: &settings.0,
        entries: &data.0,
        test: None,
        folder: &RunFolder::new(out.as_ref()),
        start: Start::New,
        watcher: Watcher { tell: &progress, ..Watcher::NONE },
    };
    let outcome = job.run()?;
    crate::report::of_run(job.executor, job.folder, &outcome, job.watcher)?;
    Ok(outcome.evaluation)
}

/// A trained model.
#[derive(Clone, Debug)]
pub struct Model {
    trained: TrainedModel,
    site: Option<String>,
}

impl Model {
    /// Opens the model in a run's folder.
    pub fn open(run: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { trained: RunFolder::new(run.as_ref()).model()?, site: None })
    }

    /// Where each site has its own model or way of reading files, takes this site's.
    pub fn of_site(self, site: &str) -> Self {
        Self { site: Some(site.into()), ..self }
    }

    /// Sorted by name.
    pub fn classes(&self) -> &[String] {
        &self.trained.description.classes
    }

    /// The name of each recording in these files, folders or manifests, with its diagnosis or the
    /// reason that it has none. Each call prepares the network, so pass many files at once.
    pub fn diagnose(
        &self,
        device: &Device,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Vec<(String, Result<Diagnosis>)>> {
        let paths: Vec<_> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        let (training, site) = (self.trained.description.encoding.forms.clone(), self.site.clone());
        let entries = Catalog { training, site, ..Catalog::default() }.gather(&paths)?;
        let sources: Vec<_> = entries.iter().map(|entry| &entry.source).collect();
        let mut diagnoser = Diagnoser::new(device.executor(), &self.trained, self.site.as_deref())?;
        let mut answers = Vec::new();
        for chunk in sources.chunks(Encoder::CHUNK) {
            answers
                .extend(chunk.iter().map(|source| source.name()).zip(diagnoser.diagnose(chunk)?));
        }
        Ok(answers)
    }
}
