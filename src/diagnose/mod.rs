//! From a trained network to verdicts: calibration, novelty, scores and sensors.

mod calibration;
mod calibrator;
mod diagnosis;
mod evaluation;
mod metrics;
mod model;
mod novelty;
mod remarks;
mod sensors;
mod vectors;

pub use calibration::Calibration;
pub use calibrator::Calibrator;
pub use diagnosis::{Case, Diagnoser, Diagnosis, Verdict, examine};
pub use evaluation::{Evaluation, evaluate};
pub use metrics::{ClassScores, Confusion, Rate};
pub use model::{Description, TrainedModel, usual_harmless};
pub use remarks::Remarks;
pub use sensors::{Sensor, sensors};
pub use vectors::{dot, moments, similarity};
