//! The table of kernel cases, which the tests, the self-test, the tuner and the benchmarks share.

mod case;
mod checks;
mod subgraph;
mod table;

pub use case::{Case, Contents};
pub use checks::{Check, kinds, selftest, selftest_plans};
