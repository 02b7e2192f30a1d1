//! The figures that an engineer reads off a pattern, in the instrument's own unit.

use std::borrow::Cow;

use itertools::Itertools;
use serde::Serialize;

use crate::data::{Pattern, Reading, Recording, Scale, Unit};
use crate::kernels::LEVELS;

/// The noise floor is read in the quietest quarter of so many parts of the cycle.
const SECTORS: usize = 16;
/// The most levels by which those of a coarse converter lie apart.
const WIDEST_STEP: usize = 8;
const FEWEST_IN_A_CLUSTER: f32 = 10.0;
/// The paper's monitor, whose files do not say that they are a minute at 60 Hz.
const MONITOR: ([usize; 2], f64) = ([3600, 128], 60.0);

/// What a recording shows, whatever its class. A figure is absent where the file cannot tell.
#[derive(Clone, Debug, Serialize)]
pub struct Measurements {
    /// The amplitude of the largest pulse.
    pub peak: Option<f32>,
    /// Of all amplitudes: `%` of the axis where no range is known.
    pub unit: Option<Unit>,
    /// The upper edge of the small pulses that occur at every phase.
    pub noise_floor: Option<f32>,
    /// The pulses above the floor in a second.
    pub pulses_per_s: Option<f32>,
    /// The same in a power cycle, which needs no mains frequency.
    pub pulses_per_cycle: Option<f32>,
    /// The phase windows in which they crowd, the fullest first.
    pub clusters: Vec<Cluster>,
}

/// Pulses above the floor that keep to a part of the cycle. Phases are in degrees, from 0 to 360.
#[derive(Clone, Debug, Serialize)]
pub struct Cluster {
    /// Where it starts.
    pub from_deg: f32,
    /// Where it ends; less than `from_deg` if it runs through 0°.
    pub to_deg: f32,
    /// The mean phase of its pulses.
    pub centre_deg: f32,
    /// The amplitude of its largest pulse.
    pub peak: f32,
}

/// Pulses by level and phase bin. In a picture, each inked pixel is one.
pub struct Counts<'a> {
    cells: Cow<'a, [f32]>,
    phases: usize,
}

impl<'a> Counts<'a> {
    pub fn new(recording: &Recording, by_level: Option<&'a Pattern>) -> Self {
        let Recording::Picture(picture) = recording else {
            let pattern = by_level.expect("only a picture has no counts");
            return Self { cells: (&pattern.counts).into(), phases: pattern.phases };
        };
        let (width, height) = (picture.width(), picture.height());
        let phases = width.min(128);
        let bins = (0..width).map(|column| column * phases / width).collect_vec();
        let mut cells = vec![0.0; LEVELS * phases];
        for (row, line) in picture.ink().chunks(width).enumerate() {
            let level = ((2 * row + 1) * LEVELS / (2 * height)).max(1);
            let sums = &mut cells[level * phases..];
            line.iter().zip(&bins).for_each(|(&ink, &bin)| sums[bin] += f32::from(ink > 0));
        }
        Self { cells: cells.into(), phases }
    }

    fn rows(&self) -> std::slice::Chunks<'_, f32> {
        self.cells.chunks(self.phases)
    }

    /// The pulses of each level.
    pub fn totals(&self) -> Vec<f32> {
        let is_empty = |row: &[f32]| row.iter().fold(0, |bits, count| bits | count.to_bits()) == 0;
        self.rows().map(|row| if is_empty(row) { 0.0 } else { row.iter().sum() }).collect()
    }

    /// For each phase bin, the sum over its levels of `weight` times their pulses.
    fn by_phase(&self, weight: impl Fn(usize) -> f32) -> Vec<f32> {
        let mut sums = vec![0.0; self.phases];
        for (row, weight) in self.rows().zip((0..).map(weight)) {
            sums.iter_mut().zip(row).for_each(|(sum, count)| *sum += weight * count);
        }
        sums
    }

    /// The level at which the commonest pulses of the quietest phases have died away.
    fn floor(&self) -> Option<usize> {
        let loudness = self.by_phase(|level| level as f32);
        let sectors = (0..self.phases).collect_vec();
        let sectors = sectors.chunks(self.phases.div_ceil(SECTORS)).collect_vec();
        let mean =
            |bins: &[usize]| bins.iter().map(|&at| loudness[at]).sum::<f32>() / bins.len() as f32;
        let quiet = sectors.iter().sorted_by(|a, b| mean(a).total_cmp(&mean(b)));
        let bins = quiet.take(sectors.len().div_ceil(4)).flat_map(|bins| *bins).collect_vec();
        let counts = self.rows().map(|row| bins.iter().map(|&&at| row[at]).sum::<f32>());
        let counts = counts.enumerate().filter(|&(_, count)| count > 0.0).collect_vec();
        let commonest = counts.iter().position_max_by(|a, b| a.1.total_cmp(&b.1))?;
        let (mode, most) = counts[commonest];
        let (mut edge, mut least, mut limit) = (mode, most, LEVELS);
        for &(level, count) in &counts[commonest + 1..] {
            let rises_again = least < 0.1 * most && count > least + 3.0 * least.sqrt();
            if level > limit.min(edge + WIDEST_STEP) || least < 1e-3 * most || rises_again {
                break;
            }
            if count < 0.1 * most {
                // Noise falls at least exponentially. What goes on beyond that is a source's.
                limit = limit.min(mode + 3 * (level - mode));
            }
            (edge, least) = (level, least.min(count));
        }
        Some(edge)
    }

    /// `above` has each phase bin's pulses above the floor.
    fn clusters(&self, above: &[f32], amplitude: impl Fn(usize) -> f32) -> Vec<Cluster> {
        let (phases, reach) = (self.phases, self.phases / 64);
        let around = |bin: usize| {
            (0..=2 * reach).map(|by| above[(bin + phases + by - reach) % phases]).sum()
        };
        let smooth: Vec<f32> = (0..phases).map(around).collect();
        let sorted = smooth.iter().copied().sorted_by(f32::total_cmp).collect_vec();
        let (even, most) = (sorted[phases / 8], sorted[phases - 1]);
        let least = even + (5.0 * (even + 1.0).sqrt()).max(0.5 * even).max(0.02 * most);
        let start = smooth.iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0);
        let degrees = |bin: f32| (bin * 360.0 / phases as f32) % 360.0;
        let cluster = |bins: Vec<usize>| {
            let extra = |bin: usize| (above[bin % phases] - even / (2 * reach + 1) as f32).max(0.0);
            let pulses: f32 = bins.iter().map(|&bin| extra(bin)).sum();
            let moment: f32 = bins.iter().map(|&bin| extra(bin) * (bin as f32 + 0.5)).sum();
            let peak =
                self.rows().rposition(|row| bins.iter().any(|bin| row[bin % phases] > 0.0))?;
            let cluster = Cluster {
                from_deg: degrees(*bins.first()? as f32),
                to_deg: degrees(*bins.last()? as f32 + 1.0),
                centre_deg: degrees(moment / pulses),
                peak: amplitude(peak),
            };
            (pulses >= FEWEST_IN_A_CLUSTER).then_some((pulses, cluster))
        };
        let runs = (start..start + phases).chunk_by(|bin| smooth[bin % phases] > least);
        let found = runs.into_iter().filter(|run| run.0).filter_map(|run| cluster(run.1.collect()));
        found.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, cluster)| cluster).collect()
    }
}

impl Measurements {
    pub(super) fn new(
        recording: &Recording,
        counts: &Counts,
        cycles: Option<usize>,
        file: Option<&Reading>,
    ) -> Self {
        let of_axis = Scale { unit: Some(Unit::PERCENT), range: [0.0, 100.0] };
        let scale = file.map_or(Scale::LEVELS, |file| file.scale.unwrap_or(of_axis));
        let amplitude = |level: usize| scale.at(level as f64 / (LEVELS - 1) as f64) as f32;
        let floor = counts.floor();
        let above = counts.by_phase(|level| f32::from(level > floor.unwrap_or(0)));
        let is_monitors =
            matches!(recording, Recording::Sequence(_)) && recording.shape() == MONITOR.0;
        let hertz = file.and_then(|file| file.mains_hz).or(is_monitors.then_some(MONITOR.1));
        let pulses_per_cycle = cycles
            .filter(|_| !matches!(recording, Recording::Picture(_)))
            .map(|cycles| above.iter().sum::<f32>() / cycles as f32);
        Self {
            peak: counts.totals().iter().rposition(|&count| count > 0.0).map(amplitude),
            unit: scale.unit,
            noise_floor: floor.map(amplitude),
            pulses_per_s: pulses_per_cycle.zip(hertz).map(|(rate, hertz)| rate * hertz as f32),
            pulses_per_cycle,
            clusters: counts.clusters(&above, amplitude),
        }
    }
}
