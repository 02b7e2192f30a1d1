//! Training and using one network on one device.

mod augmentation;
mod batches;
mod calibration;
mod calibrator;
mod diagnosis;
mod encoder;
mod encoding;
mod evaluation;
mod familiarity;
mod inference;
mod input;
mod learner;
mod metrics;
mod noise;
mod recipe;
mod remarks;
mod run_folder;
mod samples;
mod sensors;
mod settings;
mod teacher;
mod trained_model;
mod vectors;
mod watcher;

pub use augmentation::Augmenter;
pub use batches::{Batch, Example, Lesson, Sampling};
pub use calibration::Calibration;
pub use calibrator::Calibrator;
pub use diagnosis::{Case, Diagnoser, Diagnosis, Verdict, examine};
pub use encoder::{Encoded, Encoder};
pub use encoding::{Encoding, Origin, either};
pub use evaluation::{Evaluation, evaluate};
pub use inference::{Forward, Inference, Output, spread};
pub use input::Input;
pub use learner::{Learner, State};
pub use metrics::{ClassScores, Confusion, Rate};
pub use recipe::{Recipe, Task};
pub use remarks::Remarks;
pub use run_folder::{Listed, RunFolder};
pub use samples::Samples;
pub use sensors::{Sensor, sensors};
pub use settings::{
    Aggregation, FineTuning, InputKind, Preset, Schedule, Settings, SiteSettings, VerdictSettings,
    Work,
};
pub use teacher::{Teacher, sizes};
pub use trained_model::{Description, TrainedModel, usual_harmless};
pub use vectors::{dot, moments, similarity};
pub use watcher::{Event, Watcher};
