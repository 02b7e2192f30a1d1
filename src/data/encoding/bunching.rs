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

/// From 1 on, chance does not explain how the pulses are spread over the cycles.
pub fn bunching(sequence: &Sequence) -> f32 {
    let (mut runs, simd) = (vec![None; sequence.cycles], Level::new());
    let mean = |counts: &[u16]| {
        counts.iter().map(|&count| u64::from(count)).sum::<u64>() as f64 / counts.len() as f64
    };
    let score = |(threshold, mut counts): (u8, Vec<u16>)| {
        // Only a busy cycle is worth searching for a run.
        let usual = mean(&counts);
        if usual * (counts.len() as f64) < 2.0 * FEWEST_BUSY as f64 - 0.5 {
            return 0.0;
        }
        let busy = (usual + 2.0 * usual.sqrt()).max(2.0) as u16;
        for (cycle, _) in counts.iter().enumerate().filter(|&(_, &count)| count > busy) {
            runs[cycle].get_or_insert_with(|| dispatch!(simd, _ => run(sequence, cycle)));
        }
        let mut runs = runs.iter().map(|run| u16::from(run.unwrap_or(0)));
        counts.retain(|_| runs.next().is_some_and(|run| 3 * run < 2 * u16::from(threshold)));
        let (pulses, mean) =
            (counts.iter().map(|&count| usize::from(count)).sum::<usize>(), mean(&counts));
        if pulses < 2 * FEWEST_BUSY || mean > WITHIN_FLOOR * sequence.phases as f64 {
            return 0.0;
        }
        (spell(&counts, mean) / SPELL_SCORE).max(scattered(&counts, mean) / SCATTERED_SCORE)
    };
    let counts = pulses_by_cycle(sequence, THRESHOLDS);
    THRESHOLDS.into_iter().zip(counts).map(score).fold(0.0, f64::max) as f32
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
    let in_run = |(&level, &alike): (&u8, &u8)| level * u8::from(alike > REACH as u8);
    Some(own.iter().zip(&alike).map(in_run).fold(0, u8::max))
        .filter(|&level| level >= THRESHOLDS[0])
        .unwrap_or(0)
}

/// The log-likelihood ratio of a Poisson count, if it is at least `factor` times the expected one.
fn surprise(count: usize, expected: f64, factor: f64) -> f64 {
    let count = count as f64;
    if count > factor * expected { count * (count / expected).ln() - count + expected } else { 0.0 }
}

fn spell(counts: &[u16], mean: f64) -> f64 {
    // One cycle alone must not make a spell.
    let most = (3.0 + 4.0 * mean) as u16;
    let (mut sums, mut sum) = (vec![0; counts.len() + 1], 0);
    for (so_far, &count) in sums[1..].iter_mut().zip(counts) {
        sum += i32::from(count.min(most));
        *so_far = sum;
    }
    let score = |length: usize| {
        let busiest = sums.iter().zip(sums.get(length..)?).map(|(from, to)| to - from).max()?;
        Some(surprise(busiest as usize, f64::from(sum) * length as f64 / counts.len() as f64, 3.0))
    };
    SPELLS.into_iter().filter_map(score).fold(0.0, f64::max)
}

fn scattered(counts: &[u16], mean: f64) -> f64 {
    let mut cycles_with = vec![0; usize::from(counts.iter().copied().fold(0, u16::max)) + 1];
    // Most cycles are empty, and adding to one counter again and again is slow.
    let busy = counts.iter().filter(|&&count| count > 0);
    busy.for_each(|&count| cycles_with[usize::from(count)] += 1);
    cycles_with[0] = counts.len() - cycles_with.iter().sum::<usize>();
    let (mut chance, mut beyond, mut busier) = ((-mean).exp(), 1.0, counts.len());
    let scores = cycles_with.iter().zip(1..).map(|(cycles, next)| {
        (beyond, busier) = (beyond - chance, busier - cycles);
        chance *= mean / f64::from(next);
        (busier, (beyond * counts.len() as f64).max(0.05))
    });
    let enough = scores.take_while(|&(busier, _)| busier >= FEWEST_BUSY);
    enough.map(|(busier, expected)| surprise(busier, expected, 2.0)).fold(0.0, f64::max)
}
