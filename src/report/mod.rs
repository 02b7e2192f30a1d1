//! `report.html`: one offline file that shows a run, an evaluation, diagnoses or a comparison.

mod advice;
mod cards;
mod cases;
mod chart;
mod comparison;
mod experience;
mod findings;
mod gallery;
mod page;
mod pages;
mod pattern;
mod progress;
mod scores;
mod trend;

pub use comparison::of_comparison;
pub use pages::{may_replace, of_coordinator, of_diagnoses, of_evaluation, of_run};
