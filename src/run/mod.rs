//! A run: its settings, its data, its folder and checkpoints, and the whole job.

mod changed_data;
mod checkpoint;
mod dataset;
mod folder;
mod job;
mod prepared;
mod settings;
mod starting_weights;
mod stored;
mod training_data;

pub use changed_data::reload;
pub use checkpoint::{CHECKPOINT_EVERY, Checkpoint};
pub use dataset::Dataset;
pub use folder::RunFolder;
pub use job::{Job, Outcome};
pub use prepared::{Prepared, Start};
pub(crate) use settings::Work;
pub use settings::{
    Aggregation, Augmentation, FineTuning, InputKind, Preset, Schedule, Settings, Transfer,
    VerdictSettings,
};
pub use starting_weights::{add_noise_class, needs_imagenet, starting_backbone, starting_heads};
pub use stored::{StoredRun, folder_of, is_builtin};
pub use training_data::TrainingData;
