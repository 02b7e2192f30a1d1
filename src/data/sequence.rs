//! Peak amplitudes by cycle and phase (PRPS).

/// The peak amplitude for each power cycle and phase bin (PRPS; the paper's X).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence {
    /// Power cycles.
    pub cycles: usize,
    /// Phase bins.
    pub phases: usize,
    /// `cycles * phases` amplitudes, cycle by cycle. 0 means no pulse.
    pub levels: Vec<u8>,
}
