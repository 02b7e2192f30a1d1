//! What a sensor hears without a defect: a floor, stray pulses and interference.

use super::emission::{Activity, Cluster, Emitter, Spread, away};
use super::instrument::Instrument;
use super::sampling::Sampling;

/// The noise floor on an instrument's axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Floor {
    pub instrument: Instrument,
    /// Of its upper edge, 0 to 1.
    pub height: f32,
}

impl Floor {
    pub fn amplitude(&self) -> f32 {
        self.above(0.0)
    }

    /// The amplitude at a share of the way from the floor to full scale.
    pub fn above(&self, share: f32) -> f32 {
        self.instrument.amplitude(self.height + share * (1.0 - self.height))
    }
}

/// Any floor, and each kind of interference by chance: the more often, the larger `busy` is.
pub(super) fn any(emitter: &mut Emitter, floor: Floor, busy: f32) {
    let height =
        |emitter: &mut Emitter, least, most| floor.above(emitter.random.log_between(least, most));
    receiver(emitter, floor);
    if emitter.random.chance(0.25 + 0.15 * busy) {
        let (top, most) = (height(emitter, 0.04, 0.8), 40.0 + 350.0 * busy * busy);
        let pulses = emitter.random.log_between(2.0, most);
        strays(emitter, pulses, top);
    }
    if emitter.random.chance(0.12 * busy) {
        let (pulses, top) = (emitter.random.log_between(300.0, 2e4), height(emitter, 0.02, 0.13));
        let spread = Spread::Tail { shape: emitter.random.log_between(1.0, 3.0) };
        emitter.evenly(pulses, top, spread);
    }
    if emitter.random.chance(0.1 * busy) {
        for _ in 0..1 + emitter.random.below(3) {
            let top = height(emitter, 0.03, 0.85);
            carrier(emitter, top);
        }
    }
    if emitter.random.chance(0.14 * busy) {
        let top = height(emitter, 0.04, 0.5);
        data_link(emitter, top);
    }
    if emitter.random.chance(0.08 * busy) {
        let top = height(emitter, 0.04, 0.8);
        bursts(emitter, top);
    }
    if emitter.random.chance(0.12 * busy) {
        let (pulses, top) = (emitter.random.log_between(40.0, 1e4), height(emitter, 0.05, 0.7));
        let lines = emitter.random.one_of(&[2, 2, 2, 3, 4, 6, 6, 6, 8, 12]);
        converter(emitter, lines, pulses, top);
    }
    if emitter.random.chance(0.12 * busy) {
        let top = height(emitter, 0.06, 0.9);
        spikes(emitter, top);
    }
    if emitter.random.chance(0.1 * busy) {
        let pulses = emitter.cells() * emitter.random.log_between(0.001, 0.1);
        let top = floor.above(0.05).min(floor.amplitude() * emitter.random.between(1.0, 2.0));
        hum(emitter, pulses, top);
    }
    if emitter.random.chance(0.09 * busy) {
        let top = height(emitter, 0.1, 0.7);
        drive(emitter, top);
    }
}

/// The receiver's own noise: in every bin, or only now and then above its detector's threshold.
fn receiver(emitter: &mut Emitter, floor: Floor) {
    let (top, random) = (floor.amplitude(), &mut *emitter.random);
    let deviation = random.log_between(0.015, 0.3);
    let (band, centre) = (Spread::band(deviation), top / (1.0 + 2.5 * deviation));
    let kinds = [
        (0.5, (random.log_between(1.5, 12.0), centre, band)),
        (0.15, (random.log_between(3e-4, 0.3), centre, band)),
        (
            0.35,
            (random.log_between(2e-3, 2.0), top, Spread::Tail { shape: random.between(1.0, 2.5) }),
        ),
    ];
    let (per_cell, top, spread) = random.weighted(&kinds);
    let ripple = if random.chance(0.2) { random.between(0.0, 0.12) } else { 0.0 };
    let swells = random.one_of(&[1.0, 2.0, 2.0, 3.0, 6.0]);
    emitter.emit(per_cell * emitter.cells(), top, spread, |degrees| {
        (1.0, 1.0 - ripple * (swells * degrees).to_radians().sin())
    });
    if emitter.random.chance(0.2) {
        // What is left in the moments when a transmitter that makes the floor is off.
        let pulses = emitter.cells() * emitter.random.log_between(1e-3, 0.3);
        let (spread, lower) = (Spread::band(2.0 * deviation), emitter.random.between(0.4, 0.9));
        emitter.evenly(pulses, top * lower, spread);
    }
}

/// Switching and other lone pulses: at any phase, or over most of the cycle.
pub(super) fn strays(emitter: &mut Emitter, pulses: f32, top: f32) {
    let random = &mut *emitter.random;
    let spreads = [
        (0.6, Spread::Tail { shape: random.between(0.8, 2.0) }),
        (0.25, Spread::Filled { rise: random.log_between(0.5, 2.0), taper: 1.0 }),
        (0.15, Spread::band(random.between(0.1, 0.4))),
    ];
    let spread = random.weighted(&spreads);
    if random.chance(0.25) {
        let window = Cluster::bell(random.between(0.0, 360.0), random.between(52.0, 110.0));
        emitter.cluster(pulses, top, spread, Cluster { steepness: 6.0, ..window });
    } else {
        emitter.evenly(pulses, top, spread);
    }
}

/// A transmitter of steady power, blind to the phase: a line across the pattern.
fn carrier(emitter: &mut Emitter, top: f32) {
    let pulses = emitter.random.log_between(40.0, 2e4);
    let spread = Spread::band(emitter.random.log_between(0.005, 0.15));
    emitter.evenly(pulses, top, spread);
}

/// A mobile phone or a wireless network: any amplitude up to a sharp limit. Its frames may beat
/// with the mains, which combs the band.
fn data_link(emitter: &mut Emitter, top: f32) {
    let random = &mut *emitter.random;
    let pulses = random.log_between(200.0, 5e4);
    let spread =
        Spread::Filled { rise: random.log_between(0.3, 3.0), taper: random.log_between(0.5, 1.3) };
    let depth = if random.chance(0.5) { random.between(0.3, 1.0) } else { 0.0 };
    let teeth = random.log_between(8.0, 50.0).round();
    emitter.emit(pulses, top, spread, |degrees| {
        (1.0 + depth * (teeth * degrees).to_radians().sin(), 1.0)
    });
}

/// A transmitter that is keyed for milliseconds at a time: runs of one level.
pub(super) fn bursts(emitter: &mut Emitter, top: f32) {
    let fading = if emitter.random.chance(0.5) { 0.02 } else { emitter.random.between(0.1, 0.7) };
    let spread = Spread::band(emitter.random.log_between(0.005, 0.08));
    for _ in 0..emitter.random.log_between(2.0, 16.0) as usize {
        let random = &mut *emitter.random;
        let run = Cluster::bell(random.between(0.0, 360.0), random.log_between(6.0, 110.0));
        let top = top * (1.0 - fading * random.unit());
        emitter.activity = Activity::spells(1, 0.0, emitter.cycles, random);
        let pulses = 2.0 * 2.7 * run.width / emitter.bin();
        emitter.cluster(pulses, top, spread, Cluster { steepness: 12.0, ..run });
    }
    emitter.activity = Activity::STEADY;
}

/// Narrow lines at these phases, each with its relative rate and amplitude.
fn lines(width: f32, lines: &[[f32; 3]]) -> impl Fn(f32) -> (f32, f32) {
    move |degrees| {
        let mut near = lines.iter().map(|line| (away(degrees, line[0]) / width, line));
        let near = near.find(|(z, _)| z.abs() < 3.0);
        near.map_or((0.0, 0.0), |(z, &[_, rate, height])| (rate * (-0.5 * z * z).exp(), height))
    }
}

/// A rectifier commutates at evenly spaced phases, each time with much the same pulse.
pub(super) fn converter(emitter: &mut Emitter, count: usize, pulses: f32, top: f32) {
    let (narrowest, random) = (0.4 * emitter.bin(), &mut *emitter.random);
    let (start, unlike) = (random.between(0.0, 360.0), random.between(0.0, 0.4) * random.unit());
    let all: Vec<_> = (0..count)
        .map(|line| [start + (line * 360 / count) as f32, 1.0, 1.0 - unlike * random.unit()])
        .collect();
    // Two lines of any amplitude would be a void's.
    let (widest, scattered) = if count > 2 { (4.5, 0.35) } else { (3.0, 0.0) };
    let spread = match random.chance(scattered) {
        true => Spread::Tail { shape: random.between(1.0, 3.0) },
        false => Spread::band(random.log_between(0.03, 0.3)),
    };
    let width = random.log_between(0.5, widest).max(narrowest);
    emitter.emit(pulses, top, spread, lines(width, &all));
}

/// Power electronics that switch many times a cycle: a comb, even or not, and often the same in
/// both half-cycles.
fn spikes(emitter: &mut Emitter, top: f32) {
    let (narrowest, random) = (0.4 * emitter.bin(), &mut *emitter.random);
    let (count, even) = (random.log_between(3.0, 16.0) as usize, random.chance(0.3));
    let (repeated, unlike) = (random.chance(0.7), random.between(0.1, 1.0));
    let mut all = Vec::new();
    for line in 0..count {
        let place = if even { line as f32 / count as f32 } else { random.unit() };
        let [rate, height] = [random.log_between(0.2, 1.0), 0.1f32.powf(unlike * random.unit())];
        let other = if repeated || even { place } else { random.unit() };
        all.extend([[180.0 * place, rate, height], [180.0 * (1.0 + other), rate, height]]);
    }
    let spreads = [
        Spread::Tail { shape: random.between(1.0, 3.0) },
        Spread::Filled { rise: random.log_between(0.4, 2.0), taper: random.between(1.0, 3.0) },
        Spread::band(random.log_between(0.04, 0.3)),
    ];
    let (spread, width) = (random.one_of(&spreads), random.log_between(0.4, 2.0).max(narrowest));
    let pulses = count as f32 * random.log_between(15.0, 4000.0);
    emitter.emit(pulses, top, spread, lines(width, &all));
    if emitter.random.chance(0.4) {
        // The ringing after some of them.
        let (late, wider) = (emitter.random.between(3.0, 25.0), emitter.random.between(2.0, 5.0));
        all.truncate(count.next_multiple_of(2) + 2);
        all.iter_mut().for_each(|line| line[0] += late);
        let top = top * emitter.random.between(0.1, 0.4);
        emitter.emit(pulses, top, spread, lines(width * wider, &all));
    }
}

/// Noise that swells with the voltage once or twice a cycle, barely out of the floor.
pub(super) fn hum(emitter: &mut Emitter, pulses: f32, top: f32) {
    let (start, width) = (emitter.random.between(0.0, 360.0), emitter.random.between(20.0, 45.0));
    let swells = 1 + emitter.random.below(2);
    for swell in 0..swells {
        let swell = Cluster::bell(start + 180.0 * swell as f32, width);
        emitter.cluster(pulses / swells as f32, top, Spread::Tail { shape: 1.0 }, swell);
    }
}

/// A motor drive or an inverter: noise in every bin, with ragged humps locked to the phase.
fn drive(emitter: &mut Emitter, top: f32) {
    let (cells, random) = (emitter.cells(), &mut *emitter.random);
    let repeats = random.one_of(&[1.0, 2.0, 2.0, 2.0, 3.0, 6.0]);
    let humps: Vec<_> = (0..4 + random.below(8))
        .map(|_| [random.between(0.0, 360.0), random.log_between(5.0, 70.0), random.unit()])
        .collect();
    let depth = random.between(0.15, 0.9);
    let spread = Spread::Tail { shape: random.log_between(1.3, 6.0) };
    let pulses = (cells * random.log_between(0.1, 3.0)).max(1e4);
    emitter.emit(pulses, top, spread, |degrees| {
        let phase = away(repeats * degrees, 0.0);
        let hump = |&[centre, width, height]: &[f32; 3]| {
            height / (1.0 + (away(phase, centre) / width).powi(4))
        };
        (1.0, 0.65 * (1.0 + depth * humps.iter().map(hump).fold(0.0, f32::max)))
    });
}
