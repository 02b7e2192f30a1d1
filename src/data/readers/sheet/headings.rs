//! The names over a matrix's columns, which must be those of phase bins.

use itertools::Itertools;

use crate::data::ReadOptions;
use crate::data::error::{ParseError, ParseResult};
use crate::data::readers::pulse_list::words;

/// What phase bins are called, and what programs call columns that have no name.
const OF_BINS: &str =
    "bin phase ph p phi angle deg window col column c var v x unnamed 위상 相位 位相";
const OF_OTHERS: &str = "feature feat f pc component ch channel sensor sample freq frequency hz";

/// `names` head the columns from `first` on.
pub fn check(names: &[&str], first: usize, options: &ReadOptions) -> ParseResult<()> {
    let stems: Vec<_> = names.iter().map(|name| words(name)).collect();
    let counts = stems.iter().counts();
    let Some((usual, alike)) = counts.into_iter().max_by_key(|&(stem, count)| (count, stem)) else {
        return Ok(());
    };
    if let Some(odd) =
        stems.iter().position(|stem| stem != usual).filter(|_| 2 * alike > names.len())
    {
        return Err(ParseError::new(
            format!(
                "column {} ({:?}) is not named like the phase bins beside it",
                first + odd + 1,
                names[odd]
            ),
            "remove every column that is neither a phase bin nor an index",
        ));
    }
    let is_in = |list: &str| usual.iter().any(|word| list.split(' ').any(|known| known == word));
    let is_usual = options.kind.is_some() || names.len().is_power_of_two();
    // A row of units.
    if names.iter().all_equal() {
        return Ok(());
    }
    if alike == names.len() && (usual.is_empty() || is_in(OF_BINS) || is_usual && !is_in(OF_OTHERS))
    {
        return Ok(());
    }
    Err(ParseError::new(
        format!(
            "its {} columns are named {:?}, {:?} and so on, which are not phases",
            names.len(),
            names[0],
            names[1]
        ),
        "export a PRPS or PRPD chart; if each column is a phase bin, head it with its angle",
    ))
}
