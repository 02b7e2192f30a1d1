//! The figures that an engineer reads off a pattern, in the instrument's own unit.

use itertools::Itertools;
use serde::Serialize;

use super::counts::Counts;
use crate::data::scale::three_digits;
use crate::data::{Reading, Recording, Scale, Sequence, Unit};
use crate::kernels::LEVELS;
use crate::vectors::dot;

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
    /// The upper edge of the noise.
    pub noise_floor: Option<f32>,
    /// The pulses above the floor in a second, without radio bursts and a converter's lines.
    pub pulses_per_s: Option<f32>,
    /// The same in a power cycle, which needs no mains frequency.
    pub pulses_per_cycle: Option<f32>,
    /// The phase windows in which they crowd, the fullest first.
    pub clusters: Vec<Cluster>,
    /// As `pulses_per_cycle`, or where that is absent, all such pulses or inked pixels.
    #[serde(skip)]
    pub(crate) pulses: f32,
    /// The level of `peak`; 0 if there is none.
    #[serde(skip)]
    pub(crate) peak_level: usize,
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

impl Counts<'_> {
    /// `above` has each phase bin's pulses above the floor.
    fn clusters(
        &self,
        above: &[f32],
        floor: usize,
        amplitude: impl Fn(usize) -> f32,
    ) -> Vec<Cluster> {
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
            let mut is_inside = vec![0.0; phases];
            bins.iter().for_each(|bin| is_inside[bin % phases] = 1.0);
            let peak = self.rows().rposition(|row| dot(row, &is_inside) > 0.0)?;
            let cluster = Cluster {
                from_deg: degrees(*bins.first()? as f32),
                to_deg: degrees(*bins.last()? as f32 + 1.0),
                centre_deg: degrees(moment / pulses),
                peak: amplitude(peak),
            };
            // One that barely leaves the floor is a swell of the noise.
            (pulses >= FEWEST_IN_A_CLUSTER && 4 * peak > 5 * floor).then_some((pulses, cluster))
        };
        let runs = (start..start + phases).chunk_by(|bin| smooth[bin % phases] > least);
        let found = runs.into_iter().filter(|run| run.0).filter_map(|run| cluster(run.1.collect()));
        found.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, cluster)| cluster).collect()
    }
}

impl Measurements {
    /// `sequence` is the recording's, if each cycle is known.
    pub(super) fn new(
        recording: &Recording,
        sequence: Option<&Sequence>,
        mut counts: Counts,
        cycles: Option<usize>,
        file: Option<&Reading>,
    ) -> Self {
        let scale = file.map_or(Scale::LEVELS, |file| file.scale.unwrap_or(Scale::OF_AXIS));
        let amplitude = |level: usize| scale.at(level as f64 / (LEVELS - 1) as f64) as f32;
        let peak = counts.totals().iter().rposition(|&count| count > 0.0);
        let mut floor = counts.floor();
        let bursts = sequence.zip(floor).map_or(0, |(all, floor)| counts.remove_bursts(all, floor));
        if bursts > 0 {
            floor = counts.floor();
        }
        let floor = floor.map(|floor| {
            counts.remove_lines(floor);
            counts.valley(floor)
        });
        let above = counts.by_phase(|level| f32::from(level > floor.unwrap_or(0)));
        let pulses: f32 = above.iter().sum();
        let is_monitors =
            matches!(recording, Recording::Sequence(_)) && recording.shape() == MONITOR.0;
        let hertz = file.and_then(|file| file.mains_hz).or(is_monitors.then_some(MONITOR.1));
        let pulses_per_cycle = cycles
            .filter(|_| !matches!(recording, Recording::Picture(_)))
            .map(|cycles| pulses / cycles.saturating_sub(bursts).max(1) as f32);
        Self {
            peak: peak.map(amplitude),
            unit: scale.unit,
            noise_floor: floor.map(amplitude),
            pulses_per_s: pulses_per_cycle.zip(hertz).map(|(rate, hertz)| rate * hertz as f32),
            pulses_per_cycle,
            clusters: counts.clusters(&above, floor.unwrap_or(0), amplitude),
            pulses: pulses_per_cycle.unwrap_or(pulses),
            peak_level: peak.unwrap_or(0),
        }
    }

    /// An amplitude to three digits, with its unit.
    pub(crate) fn written(&self, amplitude: f32) -> String {
        let figure = three_digits(amplitude.into());
        self.unit.map_or(figure.clone(), |unit| format!("{figure} {unit}"))
    }

    /// The pulse rate to three digits, with its unit.
    pub(crate) fn rate(&self) -> Option<String> {
        let (rate, per) = (self.pulses_per_s.map(|rate| (rate, "second")))
            .or(self.pulses_per_cycle.map(|rate| (rate, "cycle")))?;
        Some(format!("{} pulses a {per}", three_digits(rate.into())))
    }

    /// The peak and the pulse rate in words.
    pub(crate) fn summary(&self) -> Option<String> {
        let peak = format!("peak {}", self.written(self.peak?));
        Some([peak].into_iter().chain(self.rate()).join(", "))
    }

    /// The peak on a linear scale, so that two can be divided.
    pub(crate) fn linear_peak(&self) -> f32 {
        let in_decibels = self.unit.is_some_and(Unit::is_logarithmic);
        self.peak.map_or(0.0, |peak| if in_decibels { 10f32.powf(peak / 20.0) } else { peak })
    }
}
