//! Training and using one network on one device.

mod augmentation;
mod batches;
mod calibration;
mod calibrator;
mod diagnosis;
mod encoder;
mod encoding;
mod familiarity;
mod inference;
mod input;
mod learner;
mod metrics;
mod noise;
mod run_folder;
mod samples;
mod sensors;
mod settings;
mod teacher;
mod trained_model;

pub use augmentation::Augmenter;
pub use batches::{Batch, Example, Lesson, Sampling};
pub use calibration::{Calibration, VerdictSettings};
pub use calibrator::Calibrator;
pub use diagnosis::{Case, Diagnoser, Diagnosis, Remarks, Verdict, examine};
pub use encoder::{Encoded, Encoder};
pub use encoding::{Encoding, Origin, either};
pub use familiarity::dot;
pub use inference::{Forward, Inference, Output, spread};
pub use input::Input;
pub use learner::{Learner, Recipe, State, Task};
pub use metrics::{ClassScores, Confusion, Evaluation, Rate, evaluate};
pub use run_folder::{Listed, RunFolder};
pub use samples::Samples;
pub use sensors::{Sensor, sensors};
pub use settings::{
    Aggregation, FineTuning, InputKind, Preset, Schedule, Settings, SiteSettings, Work,
};
pub use teacher::{Teacher, sizes};
pub use trained_model::{Description, TrainedModel, usual_harmless};

/// What a long job tells whoever waits for it.
#[derive(Clone, Debug)]
pub enum Event {
    /// A stage of `total` steps begins, `done` of them in an earlier run.
    Stage {
        name: &'static str,
        done: usize,
        total: usize,
    },
    Advance {
        steps: usize,
        loss: Option<f32>,
    },
    Note(String),
    Warning(String),
}

/// A job's link to whoever waits for it.
#[derive(Clone, Copy)]
pub struct Watcher<'a> {
    pub tell: &'a dyn Fn(Event),
    /// Asked between steps.
    pub should_stop: &'a dyn Fn() -> bool,
}

impl Watcher<'_> {
    pub const NONE: Watcher<'static> = Watcher { tell: &|_| {}, should_stop: &|| false };

    pub fn go_on(&self) -> crate::error::Result<()> {
        if (self.should_stop)() { Err(crate::error::Error::Stopped) } else { Ok(()) }
    }
}
