//! Whether pulses crowd into a few cycles, as those of a defect that is seldom active do.
//!
//! Steady noise gives each cycle a Poisson count of pulses above any level. Two departures from that
//! are scored by their log-likelihood ratios: a spell of busy cycles, and busy cycles anywhere.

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
    let cycles = || sequence.levels.chunks(sequence.phases);
    let largest: Vec<_> = cycles().map(|cycle| cycle.iter().copied().fold(0, u8::max)).collect();
    let mut runs = vec![None; sequence.cycles];
    let mean = |counts: &[usize]| counts.iter().sum::<usize>() as f64 / counts.len() as f64;
    let score = |threshold: u8| {
        // A short block's count fits a byte, which the compiler sums many at a time.
        let above = |block: &[u8]| block.iter().map(|&it| u8::from(it >= threshold)).sum::<u8>();
        let count = |(cycle, &largest): (&[u8], &u8)| match largest < threshold {
            true => 0,
            false => cycle.chunks(128).map(above).map(usize::from).sum(),
        };
        let counts: Vec<_> = cycles().zip(&largest).map(count).collect();
        // Only a busy cycle is worth searching for a run.
        let usual = mean(&counts);
        let busy = (usual + 2.0 * usual.sqrt()).max(2.0) as usize;
        for (cycle, _) in counts.iter().enumerate().filter(|&(_, &count)| count > busy) {
            runs[cycle].get_or_insert_with(|| run(sequence, cycle));
        }
        let is_clear = |run: Option<u8>| 1.5 * f32::from(run.unwrap_or(0)) < f32::from(threshold);
        let clear = counts.iter().zip(&runs).filter(|&(_, &run)| is_clear(run));
        let counts: Vec<_> = clear.map(|(&count, _)| count).collect();
        let (pulses, mean) = (counts.iter().sum::<usize>(), mean(&counts));
        if pulses < 2 * FEWEST_BUSY || mean > WITHIN_FLOOR * sequence.phases as f64 {
            return 0.0;
        }
        (spell(&counts, mean) / SPELL_SCORE).max(scattered(&counts, mean) / SCATTERED_SCORE)
    };
    THRESHOLDS.into_iter().map(score).fold(0.0, f64::max) as f32
}

/// The highest level at which a run of this cycle's bins is filled with much the same level, or 0.
/// A transmitter does that, and its bursts say nothing of a defect.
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

fn spell(counts: &[usize], mean: f64) -> f64 {
    // One cycle alone must not make a spell.
    let most = (3.0 + 4.0 * mean) as usize;
    let mut sums = vec![0; counts.len() + 1];
    counts.iter().enumerate().for_each(|(at, &count)| sums[at + 1] = sums[at] + count.min(most));
    let score = |length: usize| {
        let busiest = sums.iter().zip(sums.get(length..)?).map(|(from, to)| to - from).max()?;
        Some(surprise(busiest, (sums[counts.len()] * length) as f64 / counts.len() as f64, 3.0))
    };
    SPELLS.into_iter().filter_map(score).fold(0.0, f64::max)
}

fn scattered(counts: &[usize], mean: f64) -> f64 {
    let mut cycles_with = vec![0; counts.iter().max().map_or(0, |most| most + 1)];
    counts.iter().for_each(|&count| cycles_with[count] += 1);
    let (mut chance, mut beyond, mut busier) = ((-mean).exp(), 1.0, counts.len());
    let scores = cycles_with.iter().zip(1..).map(|(cycles, next)| {
        (beyond, busier) = (beyond - chance, busier - cycles);
        chance *= mean / f64::from(next);
        (busier, (beyond * counts.len() as f64).max(0.05))
    });
    let enough = scores.take_while(|&(busier, _)| busier >= FEWEST_BUSY);
    enough.map(|(busier, expected)| surprise(busier, expected, 2.0)).fold(0.0, f64::max)
}
