//! Every setting of a run. They are plain data, which any module may read.

mod check;
mod layers;
mod tables;
mod work;

pub use layers::Preset;
pub use tables::{
    Aggregation, Augmentation, FineTuning, InputKind, Schedule, Settings, Transfer, VerdictSettings,
};
pub(crate) use work::Work;
