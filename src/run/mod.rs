//! A run: its settings, its data, its folder and checkpoints, and the whole job.

mod checkpoint;
mod folder;
mod job;
mod reader;
mod settings;
mod starting_weights;
mod training_data;

pub use checkpoint::{Checkpoint, Journal};
pub use folder::{Listed, RunFolder};
pub use job::{CHECKPOINT_EVERY, Job, Outcome, Start};
pub use settings::{
    Aggregation, Augmentation, FineTuning, InputKind, Preset, Schedule, Settings, SiteSettings,
    VerdictSettings, Work,
};
pub use starting_weights::{earlier_run, inherit_heads, starting_backbone, starting_heads};
pub use training_data::FleetData;
