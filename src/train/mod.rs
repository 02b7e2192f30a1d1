//! Steps on one device: augmentation, pretraining, fine-tuning and the forward pass.

mod augmentation;
mod batches;
mod inference;
mod input;
mod learner;
mod noise;
mod propagation;
#[cfg(test)]
mod pytorch_tests;
mod recipe;
mod samples;
mod teacher;

pub use augmentation::Augmenter;
pub use batches::{Batch, Example, Pool, Sampling};
pub use inference::{Forward, Inference, Output, PendingRows};

pub use learner::{Learner, State};
pub use propagation::propagate;
pub use recipe::{Recipe, Task};
pub use samples::Samples;
pub use teacher::{Teacher, sizes};
