//! `report.html`: one offline file that shows a run, an evaluation, diagnoses or a comparison.

mod cases;
mod chart;
mod comparison;
mod gallery;
mod page;
mod pages;
mod progress;
mod scores;

pub use comparison::of_comparison;
pub use pages::{may_replace, of_coordinator, of_diagnoses, of_evaluation, of_run};
