//! Whether pulses crowd into a few cycles, as those of a defect that is seldom active do.
//!
//! Steady noise gives each cycle a Poisson count of pulses above any level. Two departures from that
//! are scored by their log-likelihood ratios: a spell of busy cycles, and busy cycles anywhere.

use fearless_simd::{Level, dispatch};

use crate::data::Sequence;

/// The levels above which pulses are counted. One of them lies just above any noise floor.
const THRESHOLDS: [u8; 11] = [4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128];
/// In cycles.
const SPELLS: [usize; 2] = [32, 128];
/// Scores that at most one in a hundred simulated recordings of noise reaches.
const SPELL_SCORE: f64 = 15.0;
const SCATTERED_SCORE: f64 = 5.0;
/// Fewer busy cycles may be a switching operation.
const FEWEST_BUSY: usize = 4;
/// A level that more of the cells reach is within the noise floor, which may drift.
const WITHIN_FLOOR: f64 = 0.1;
/// Cycles that are passed over together if none is busy.
const CYCLES: usize = 32;

/// From 1 on, chance does not explain how the pulses are spread over the cycles.
pub fn bunching(sequence: &Sequence) -> f32 {
    let mut runs = Runs { levels: vec![0; sequence.cycles], known: vec![false; sequence.cycles] };
    let counts = THRESHOLDS.into_iter().zip(pulses_by_cycle(sequence, THRESHOLDS));
    let scores = counts.map(|(threshold, counts)| {
        dispatch!(Level::new(), _ => score(sequence, threshold, counts, &mut runs))
    });
    scores.fold(0.0, f64::max) as f32
}

/// Each cycle's [`run`], as far as it has been searched for.
struct Runs {
    levels: Vec<u8>,
    known: Vec<bool>,
}

/// `counts` has each cycle's pulses that reach `threshold`.
#[inline(always)]
fn score(sequence: &Sequence, threshold: u8, mut counts: Vec<u16>, runs: &mut Runs) -> f64 {
    let usual = total(&counts) as f64 / counts.len() as f64;
    if usual * (counts.len() as f64) < 2.0 * FEWEST_BUSY as f64 - 0.5 {
        return 0.0;
    }
    // Only a busy cycle is worth searching for a run.
    let busy = (usual + 2.0 * usual.sqrt()).max(2.0) as u16;
    for (first, some) in (0..).step_by(CYCLES).zip(counts.chunks(CYCLES)) {
        let known = &mut runs.known[first..];
        let is_new = |(&count, &known): (&u16, &bool)| (count > busy) & !known;
        if !some.iter().zip(&*known).fold(false, |any, one| any | is_new(one)) {
            continue;
        }
        for (cycle, (&count, known)) in (first..).zip(some.iter().zip(known)) {
            if count > busy && !std::mem::replace(known, true) {
                runs.levels[cycle] = run(sequence, cycle);
            }
        }
    }
    let is_free = |run: u8| 3 * u16::from(run) < 2 * u16::from(threshold);
    if !is_free(runs.levels.iter().copied().fold(0, u8::max)) {
        let mut runs = runs.levels.iter();
        counts.retain(|_| runs.next().is_some_and(|&run| is_free(run)));
    }
    let pulses = total(&counts);
    let mean = pulses as f64 / counts.len() as f64;
    if pulses < 2 * FEWEST_BUSY || mean > WITHIN_FLOOR * sequence.phases as f64 {
        return 0.0;
    }
    (spell(&counts, mean) / SPELL_SCORE).max(scattered(&counts, mean) / SCATTERED_SCORE)
}

#[inline(always)]
fn total(counts: &[u16]) -> usize {
    counts.iter().map(|&count| usize::from(count)).sum()
}

/// For each of the rising `thresholds`, how many bins of each cycle reach it.
pub(super) fn pulses_by_cycle<const N: usize>(
    sequence: &Sequence,
    thresholds: [u8; N],
) -> [Vec<u16>; N] {
    dispatch!(Level::new(), _ => count_by_cycle(sequence, thresholds))
}

#[inline(always)]
fn count_by_cycle<const N: usize>(sequence: &Sequence, thresholds: [u8; N]) -> [Vec<u16>; N] {
    let mut counts = thresholds.map(|_| vec![0; sequence.cycles]);
    for (at, cycle) in sequence.levels.chunks(sequence.phases).enumerate() {
        for (counts, threshold) in counts.iter_mut().zip(thresholds) {
            // A short block's count fits a byte, which the compiler sums many at a time.
            let (blocks, rest) = cycle.as_chunks::<128>();
            for block in blocks {
                counts[at] += u16::from(reaching(block, threshold));
            }
            counts[at] += u16::from(reaching(rest, threshold));
            if counts[at] == 0 {
                break;
            }
        }
    }
    counts
}

#[inline(always)]
fn reaching(block: &[u8], threshold: u8) -> u8 {
    block.iter().fold(0, |count, &level| count + u8::from(level >= threshold))
}

/// The highest level at which a run of this cycle's bins is filled with much the same level, or 0.
/// A transmitter does that, and its bursts say nothing of a defect.
#[inline(always)]
fn run(Sequence { phases, levels, .. }: &Sequence, cycle: usize) -> u8 {
    const REACH: usize = 4;
    let (own, mut alike) = (&levels[cycle * phases..][..*phases], vec![0u8; *phases]);
    // A neighbour may lie in the cycle before or after.
    let first = (cycle * phases).saturating_sub(REACH);
    for others in levels[first..].windows(*phases).take(2 * REACH + 1) {
        for (alike, (&level, &other)) in alike.iter_mut().zip(own.iter().zip(others)) {
            *alike += u8::from(level.abs_diff(other) <= level / 4);
        }
    }
    // The compiler vectorises these as two passes, but not as one.
    let mut in_run = alike;
    for (cell, &level) in in_run.iter_mut().zip(own) {
        *cell = if *cell > REACH as u8 { level } else { 0 };
    }
    Some(in_run.into_iter().fold(0, u8::max)).filter(|&level| level >= THRESHOLDS[0]).unwrap_or(0)
}

/// The log-likelihood ratio of a Poisson count, if it is at least `factor` times the expected one.
fn surprise(count: usize, expected: f64, factor: f64) -> f64 {
    let count = count as f64;
    if count > factor * expected { count * (count / expected).ln() - count + expected } else { 0.0 }
}

#[inline(always)]
fn spell(counts: &[u16], mean: f64) -> f64 {
    // One cycle alone must not make a spell.
    let most = (3.0 + 4.0 * mean) as u16;
    let (mut sums, mut sum) = (vec![0; counts.len() + 1], 0);
    for (so_far, &count) in sums[1..].iter_mut().zip(counts) {
        sum += i32::from(count.min(most));
        *so_far = sum;
    }
    let mut score = 0f64;
    for length in SPELLS.into_iter().filter(|&length| length <= counts.len()) {
        let busiest =
            sums.iter().zip(&sums[length..]).fold(0, |most, (from, to)| most.max(to - from));
        let expected = f64::from(sum) * length as f64 / counts.len() as f64;
        score = score.max(surprise(busiest as usize, expected, 3.0));
    }
    score
}

#[inline(always)]
fn scattered(counts: &[u16], mean: f64) -> f64 {
    let (mut chance, mut beyond, mut score) = ((-mean).exp(), 1.0, 0f64);
    for pulses in 0.. {
        // A part's count fits 16 bits, which the compiler sums many at a time.
        let of_part =
            |part: &[u16]| part.iter().map(|&count| u16::from(count > pulses)).sum::<u16>();
        let busier: usize = counts.chunks(1 << 15).map(of_part).map(usize::from).sum();
        if busier < FEWEST_BUSY {
            break;
        }
        beyond -= chance;
        chance *= mean / f64::from(pulses + 1);
        score = score.max(surprise(busier, (beyond * counts.len() as f64).max(0.05), 2.0));
    }
    score
}
