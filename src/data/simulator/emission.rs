//! Pulses as a random process: how many fall in each phase bin, and how large they are.
//!
//! Every defect and every noise is a few emissions. An amplitude of 1 is the instrument's full scale.

use super::sampling::Sampling;
use crate::kernels::Random;

const STEPS: usize = 96;

/// How amplitudes scatter, as multiples of an emission's `top`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Spread {
    /// Log-normal about the top, with a deviation for each side.
    Band { below: f32, above: f32 },
    /// Weibull's, with one pulse in a hundred above the top. A shape of 1 is exponential.
    Tail { shape: f32 },
    /// Kumaraswamy's, which ends at the top: `rise` empties the bottom, and `taper` the top.
    Filled { rise: f32, taper: f32 },
}

impl Spread {
    pub fn band(deviation: f32) -> Self {
        Self::Band { below: deviation, above: deviation }
    }

    /// The logarithms between which nearly all amplitudes lie.
    fn range(self) -> [f32; 2] {
        match self {
            Self::Band { below, above } => [-4.0 * below, 4.5 * above],
            Self::Tail { shape } => [-7.0 / shape, 1.15 / shape],
            Self::Filled { rise, .. } => [-5.5 / rise, 0.0],
        }
    }

    /// The share of the pulses above the amplitude with this logarithm.
    fn survival(self, log: f32) -> f32 {
        // Page's approximation of the normal distribution's tail.
        let beyond = |z: f32| 1.0 / (1.0 + (1.5976 * z + 0.0706 * z * z * z).exp());
        match self {
            Self::Band { below, above } => match log < 0.0 {
                true => 1.0 - 2.0 * below / (below + above) * beyond(-log / below),
                false => 2.0 * above / (below + above) * beyond(log / above),
            },
            Self::Tail { shape } => (-4.6 * (shape * log).exp()).exp(),
            Self::Filled { rise, taper } => (1.0 - (rise * log).exp()).max(0.0).powf(taper),
        }
    }
}

/// The cycles in which a source is active: a spell in every period.
#[derive(Clone, Copy, Debug)]
pub(super) struct Activity {
    period: usize,
    spell: usize,
    start: usize,
}

impl Activity {
    pub const STEADY: Self = Self { period: 1, spell: 1, start: 0 };

    /// For about `duty` of the cycles, in so many spells.
    pub fn spells(count: usize, duty: f32, cycles: usize, random: &mut Random) -> Self {
        let period = cycles.div_ceil(count);
        let spell = ((duty * period as f32) as usize).clamp(1, period);
        Self { period, spell, start: random.below(period) }
    }

    pub fn duty(self) -> f32 {
        self.spell as f32 / self.period as f32
    }

    pub fn cycles(self, all: usize) -> Vec<usize> {
        if self.spell == self.period {
            return (0..all).collect();
        }
        let (start, end) = (self.start, self.start + all);
        let spell = |first: usize| first.max(start)..end.min(first + self.spell);
        (0..end).step_by(self.period).flat_map(spell).map(|cycle| cycle - start).collect()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Emission {
    /// For each phase bin: the pulses in an active cycle, and the logarithm of their least amplitude.
    bins: Vec<(f32, f32)>,
    /// The share of the pulses above each of even steps in the logarithm, from 1 down to 0.
    survival: [f32; STEPS + 2],
    steps_per_log: f32,
    pub activity: Activity,
}

impl Emission {
    /// The pulses of a bin in an active cycle.
    pub fn rate(&self, bin: usize) -> f32 {
        self.bins[bin].0
    }

    /// Of the rows whose lower `edges` are these logarithms: the lowest that the bin's pulses
    /// reach, and from there on the share of them that reach each row.
    pub fn reach<'a>(&'a self, bin: usize, edges: &'a [f32]) -> (usize, impl Iterator<Item = f32>) {
        let least = self.bins[bin].1;
        let first = edges.partition_point(|&edge| edge <= least).saturating_sub(1);
        let steps = edges[first..].iter().map(move |edge| (edge - least) * self.steps_per_log);
        let shares = steps.take_while(|&step| step < STEPS as f32).map(|step| {
            let whole = step as u32;
            let [from, to] = [0, 1].map(|next| self.survival[whole as usize + next]);
            from + (to - from) * (step.max(0.0) - whole as f32)
        });
        (first, shares)
    }

    /// The same pulses, as they couple into a sensor on another phase conductor.
    pub fn coupled(&self, degrees: f32, gain: f32) -> Self {
        let mut other = self.clone();
        other.bins.rotate_right((degrees / 360.0 * self.bins.len() as f32) as usize);
        other.bins.iter_mut().for_each(|(_, least)| *least += gain.ln());
        other
    }
}

/// The signed distance from `centre` to `degrees`, within half a cycle.
pub(super) fn away(degrees: f32, centre: f32) -> f32 {
    let turns = (degrees - centre) / 360.0 + 4.5;
    (turns - (turns as u32) as f32 - 0.5) * 360.0
}

/// A cluster of pulses about one phase.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cluster {
    pub centre: f32,
    /// In degrees; the standard deviation, where `steepness` is 2.
    pub width: f32,
    /// How much wider the later side is than `width`, and the earlier side narrower.
    pub skew: f32,
    /// 2 is a bell, and 8 nearly a box.
    pub steepness: f32,
    /// How the amplitude falls to both sides.
    pub droop: f32,
    /// How the amplitude grows with the phase.
    pub lean: f32,
}

impl Cluster {
    pub fn bell(centre: f32, width: f32) -> Self {
        Self { centre, width, skew: 0.0, steepness: 2.0, droop: 0.0, lean: 0.0 }
    }

    /// The rate and the amplitude at a phase, as shares of those at the centre.
    fn at(self, degrees: f32) -> (f32, f32) {
        let away = away(degrees, self.centre);
        let z = away / (self.width * (1.0 + self.skew.copysign(away * self.skew)));
        if z.abs() > 4.5 {
            return (0.0, 1.0);
        }
        let rate = (-(z.abs() / std::f32::consts::SQRT_2).powf(self.steepness)).exp();
        (rate, (self.lean * z.clamp(-2.0, 2.0)).exp() / (1.0 + self.droop * z * z))
    }
}

/// Collects the emissions of one source.
pub(super) struct Emitter<'a> {
    pub random: &'a mut Random,
    pub cycles: usize,
    pub phases: usize,
    /// The phase of the source's voltage at the start of the first bin. A monitor rarely has that
    /// voltage as its reference, so any angle occurs.
    pub offset: f32,
    /// 1, or -1 where the phase runs backwards.
    pub direction: f32,
    pub activity: Activity,
    /// No pulse is larger.
    pub ceiling: f32,
    pub emissions: Vec<Emission>,
}

impl<'a> Emitter<'a> {
    pub fn new(cycles: usize, phases: usize, random: &'a mut Random) -> Self {
        Self {
            offset: random.between(0.0, 360.0),
            direction: if random.chance(0.25) { -1.0 } else { 1.0 },
            random,
            cycles,
            phases,
            activity: Activity::STEADY,
            ceiling: f32::INFINITY,
            emissions: Vec::new(),
        }
    }

    /// The width of a phase bin in degrees.
    pub fn bin(&self) -> f32 {
        360.0 / self.phases as f32
    }

    /// The pulses that give each bin of each cycle one.
    pub fn cells(&self) -> f32 {
        (self.cycles * self.phases) as f32
    }

    /// So many `pulses` in the whole recording. `shape` gives their relative rate at a phase of the
    /// voltage, and their amplitude there as a share of `top`.
    pub fn emit(
        &mut self,
        pulses: f32,
        top: f32,
        spread: Spread,
        shape: impl Fn(f32) -> (f32, f32),
    ) {
        let [least, most] = spread.range();
        let most = most.min((self.ceiling / top).ln());
        let degrees = |bin| self.offset + self.direction * (bin as f32 + 0.5) * self.bin();
        let mut bins: Vec<_> =
            (0..self.phases).map(|bin| shape(away(degrees(bin), 180.0) + 180.0)).collect();
        let sum: f32 = bins.iter().map(|(rate, _)| rate).sum();
        if most <= least || sum <= 0.0 {
            return;
        }
        let active = self.cycles as f32 * self.activity.duty();
        for (rate, amplitude) in &mut bins {
            let share = *rate / sum;
            (*rate, *amplitude) = match share * pulses > 1e-3 && *amplitude > 0.0 {
                true => (share * pulses / active, (top * *amplitude).ln() + least),
                false => (0.0, 0.0),
            };
        }
        let steps_per_log = STEPS as f32 / (most - least);
        let [all, none] = [least, most].map(|log| spread.survival(log));
        let survival = std::array::from_fn(|step| {
            let above = spread.survival(least + step as f32 / steps_per_log);
            ((above - none) / (all - none)).max(0.0)
        });
        self.emissions.push(Emission { bins, survival, steps_per_log, activity: self.activity });
    }

    pub fn cluster(&mut self, pulses: f32, top: f32, spread: Spread, cluster: Cluster) {
        // Any narrower, it could fall between the centres of two bins.
        let cluster = Cluster { width: cluster.width.max(0.4 * self.bin()), ..cluster };
        self.emit(pulses, top, spread, |degrees| cluster.at(degrees));
    }

    /// Alike at every phase.
    pub fn evenly(&mut self, pulses: f32, top: f32, spread: Spread) {
        self.emit(pulses, top, spread, |_| (1.0, 1.0));
    }
}
