//! Load recordings, train on them and diagnose new ones. The command line makes these same calls.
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
mod fallback;
mod integrated;
mod model;
mod training;

pub use device::Device;
pub use model::Model;
pub use training::{Training, train};

pub use crate::data::encoding::{Cluster, Measurements};
pub use crate::diagnose::{
    Case, ClassScores, Day, Diagnoser, Diagnosis, Evaluation, Evidence, LearnedFrom, Rate, Rates,
    Scores, Sensor, Verdict, sensors,
};
pub use crate::error::{Error, Result};
pub use crate::federation::{Phase, Update};
pub use crate::run::{Dataset, Settings, Start};
pub use crate::watch::{Change, Finding, SensorEvent, Watch};
pub use crate::watcher::{Event, Watcher};
