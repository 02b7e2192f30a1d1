//! The model inside the binary, which learned from the simulator alone, and how it is made.

mod examples;
mod model;
mod recipe;

pub use examples::{CLASSES, Examples};
pub use model::{NAME, model};
pub use recipe::{STEPS, Training};
