//! An oscilloscope's samples, which can look like a list of pulses or like a long sequence.

use crate::data::error::ParseError;

pub fn refusal(sign: &str) -> ParseError {
    ParseError::new(
        format!("this looks like a waveform, not a phase-resolved recording: {sign}"),
        "export the pulses with their phases, or a PRPD or PRPS chart",
    )
}

/// Whether `times` follow each other in equal steps, but for rounding.
pub fn is_sampled(times: &[f64]) -> bool {
    let [first, .., last] = *times else { return false };
    let step = (last - first) / (times.len() - 1) as f64;
    let is_on_time = |(at, time): (usize, &f64)| (time - first - at as f64 * step).abs() <= step;
    // Pulses at one phase of every cycle are evenly spaced too, but far less exactly.
    let exact = times.windows(2).filter(|pair| (pair[1] - pair[0] - step).abs() < 1e-3 * step);
    times.len() >= 64
        && step > 0.0
        && times.iter().enumerate().all(is_on_time)
        && (step < 1e-3 || 10 * exact.count() > 9 * times.len())
}

/// Whether `values` swing about zero, where a sequence's are mostly empty cells.
pub fn swings(values: &[f64]) -> bool {
    let count = |is: fn(&f64) -> bool| values.iter().filter(|value| is(value)).count();
    values.len() >= 64
        && 4 * count(|&value| value < 0.0).min(count(|&value| value > 0.0)) > values.len()
}
