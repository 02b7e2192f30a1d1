//! Draws the pulses of each cycle, as an instrument records them.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use super::emission::Emission;
use super::instrument::Instrument;
use super::sampling::Exponentials;
use crate::data::Sequence;
use crate::kernels::Random;

impl Instrument {
    /// The largest pulse of each cell. Each part's emissions draw from its own stream.
    pub fn sequence<'a>(&self, parts: impl Iterator<Item = (&'a [Emission], Random)>) -> Sequence {
        let Self { cycles, phases, .. } = *self;
        // Pulses are drawn bin by bin, and one bin's cycles fit the nearest cache if they adjoin.
        let mut by_bin = vec![vec![0; cycles.next_multiple_of(16)]; phases];
        for (emissions, random) in parts {
            let mut waits = Exponentials::new(random);
            emissions.iter().for_each(|emission| self.record(emission, &mut waits, &mut by_bin));
        }
        let mut levels = vec![0; cycles * phases];
        dispatch!(Level::new(), simd => transpose(simd, &by_bin, &mut levels));
        Sequence { cycles, phases, levels }
    }

    /// Adds the pulses of an emission to the peaks of each bin's cycles.
    fn record(&self, emission: &Emission, waits: &mut Exponentials, by_bin: &mut [Vec<u8>]) {
        let (edges, active) = (self.edges(), emission.activity.cycles(self.cycles));
        // The level of a pulse that reaches so many rows.
        let levels: Vec<_> =
            [0].into_iter().chain((0..self.rows).map(|row| self.level(row))).collect();
        let (mut cycles, mut ranks) = (vec![0; active.len()], vec![0.0; active.len()]);
        for (bin, peaks) in
            by_bin.iter_mut().enumerate().filter(|&(bin, _)| emission.rate(bin) > 0.0)
        {
            // Each cycle lists its pulses from the largest down. The wait for the next pulse then
            // gives both its cycle and its rank, and the rest of that cycle is skipped.
            let (gap, mut next, mut pulses) = (emission.rate(bin).recip(), 0, 0);
            loop {
                let wait = waits.draw() * gap;
                let skipped = wait as u32;
                next += skipped as usize;
                let Some(&cycle) = active.get(next) else { break };
                (cycles[pulses], ranks[pulses]) = (cycle, wait - skipped as f32);
                (next, pulses) = (next + 1, pulses + 1);
            }
            let ranks = &ranks[..pulses];
            // Ranks are not negative, so their bits have their order, and compare many at a time.
            let Some(best) = ranks.iter().map(|rank| rank.to_bits() as i32).min() else { continue };
            let (first, shares) = emission.reach(bin, &edges);
            let shares: Vec<_> =
                shares.take_while(|&share| share > f32::from_bits(best as u32)).collect();
            for (&cycle, reached) in cycles.iter().zip(count_larger(&shares, ranks)) {
                let level = levels[if reached > 0 { first + reached as usize } else { 0 }];
                peaks[cycle] = peaks[cycle].max(level);
            }
        }
    }
}

/// From each bin's cycles, padded to whole sixteens, to each cycle's bins.
#[inline(always)]
fn transpose<S: Simd>(simd: S, by_bin: &[Vec<u8>], levels: &mut [u8]) {
    let phases = by_bin.len();
    for (first_bin, bins) in (0..).step_by(16).zip(by_bin.chunks(16)) {
        for (first, cycles) in (0..).step_by(16).zip(levels.chunks_mut(16 * phases)) {
            let mut block = [u8x16::splat(simd, 0); 16];
            for (row, peaks) in block.iter_mut().zip(bins) {
                *row = u8x16::from_slice(simd, &peaks[first..first + 16]);
            }
            for _ in 0..4 {
                let before = block;
                for row in 0..8 {
                    (block[2 * row], block[2 * row + 1]) = before[row].interleave(before[row + 8]);
                }
            }
            for (cycle, row) in cycles.chunks_mut(phases).zip(block) {
                match cycle[first_bin..].first_chunk_mut::<16>() {
                    Some(whole) => *whole = row.into(),
                    None => cycle[first_bin..].copy_from_slice(&row.as_slice()[..bins.len()]),
                }
            }
        }
    }
}

/// For each of `values`, how many of `shares` are larger. Comparing them all, many values at a time,
/// is faster than searching.
fn count_larger(shares: &[f32], values: &[f32]) -> Vec<u32> {
    const TOGETHER: usize = 32;
    let mut all = Vec::with_capacity(values.len() + TOGETHER);
    dispatch!(Level::new(), _ => for part in values.chunks(TOGETHER) {
        let (mut values, mut counts) = ([0.0; TOGETHER], [0; TOGETHER]);
        values[..part.len()].copy_from_slice(part);
        for &share in shares {
            for (count, value) in counts.iter_mut().zip(values) {
                *count += u32::from(share > value);
            }
        }
        all.extend_from_slice(&counts[..part.len()]);
    });
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counting_finds_what_a_search_finds() {
        let falling = [1.0, 1.0, 0.9, 0.5, 0.5, 0.5, 0.25, 0.2, 0.1, 0.0];
        let values: Vec<_> = (-1..=40).map(|step| step as f32 / 40.0).collect();
        for falling in (0..=falling.len()).map(|len| &falling[..len]) {
            let single = |value: &f32| falling.partition_point(|share| share > value) as u32;
            assert_eq!(count_larger(falling, &values), Vec::from_iter(values.iter().map(single)));
        }
    }

    #[test]
    fn bins_become_columns_whatever_their_number() {
        for (cycles, phases) in [(1, 2), (16, 16), (50, 36), (33, 100)] {
            let level = |cycle: usize, bin: usize| (7 * cycle + 3 * bin) as u8;
            let padded = 0..usize::next_multiple_of(cycles, 16);
            let of_bin = |bin| padded.clone().map(|cycle| level(cycle, bin)).collect();
            let by_bin: Vec<_> = (0..phases).map(of_bin).collect();
            let mut levels = vec![0; cycles * phases];
            dispatch!(Level::new(), simd => transpose(simd, &by_bin, &mut levels));
            let expected = (0..cycles * phases).map(|at| level(at / phases, at % phases));
            assert!(expected.eq(levels), "{cycles} x {phases}");
        }
    }
}
