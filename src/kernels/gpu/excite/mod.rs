//! Pooling and squeeze-excite in one dispatch.

pub mod fusion;
mod lower;
