//! From a trained network to verdicts: calibration, novelty, scores and sensors.

mod calibration;
mod calibrator;
mod condition;
mod day;
mod diagnoser;
mod diagnosis;
mod evaluation;
mod harmless;
mod histogram;
mod metrics;
mod model;
mod novelty;
mod remarks;
mod sensors;
mod sources;
mod sums;
mod verdict;

pub use calibrator::Calibrator;
pub use condition::{Condition, Rise, median};
pub use day::{Day, local_time};
pub use diagnoser::{Diagnoser, Examiner};
pub use diagnosis::{Case, Diagnosis, Evidence, LearnedFrom, Verdict};
pub use evaluation::{Evaluation, score};
pub use harmless::{agreed_harmless, check_harmless, usual_harmless};
pub use metrics::{ClassScores, Confusion, Rate, Rates, Scores};
pub use model::{Description, TrainedModel};
pub use novelty::Familiarity;
pub use remarks::Remarks;
pub use sensors::{Sensor, sensors};
pub use sums::Sums;
