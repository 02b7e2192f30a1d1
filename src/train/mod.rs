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
mod vectors;
mod watcher;

pub use augmentation::Augmenter;
pub use batches::{Batch, Example, Lesson, Sampling};
pub use calibration::{Calibration, VerdictSettings};
pub use calibrator::Calibrator;
pub use diagnosis::{Case, Diagnoser, Diagnosis, Remarks, Verdict, examine};
pub use encoder::{Encoded, Encoder};
pub use encoding::{Encoding, Origin, either};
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
pub use vectors::{dot, moments, similarity};
pub use watcher::{Event, Watcher};
