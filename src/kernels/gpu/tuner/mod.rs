//! Picks a GPU's kernel variants by measuring them, checks the winners against the CPU, and
//! remembers them.

pub mod measurements;
mod search;
pub mod trial;
