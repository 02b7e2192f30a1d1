//! The five defects. Phases are those of the voltage across the defect, whose crests are at 90°
//! and 270°.

use super::emission::{Activity, Cluster, Emitter, Spread, away};
use super::sampling::Sampling;

/// A kind of partial discharge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Defect {
    /// At a protrusion, into the gas.
    Corona,
    /// Across the gap to an electrode that has lost its contact.
    Floating,
    /// As a loose particle bounces.
    Particle,
    /// Along an insulator.
    Surface,
    /// In a cavity of an insulator.
    Void,
}

/// How strongly a sensor hears a defect.
#[derive(Clone, Copy, Debug)]
pub(super) struct Strength {
    /// In the whole recording.
    pub pulses: f32,
    /// The amplitude of its large pulses.
    pub top: f32,
    /// The chance that it has mostly small pulses and a long tail, if its kind can.
    pub tailed: f32,
    /// The deviation of the amplitudes' logarithm up to which two even clusters are a floating
    /// electrode's, and from which they are a void's.
    pub even: f32,
    /// On a logarithmic axis, amplitudes that scatter widely still make a compact cluster.
    pub logarithmic: bool,
}

impl Defect {
    /// In the order of their names.
    pub const ALL: [Self; 5] =
        [Self::Corona, Self::Floating, Self::Particle, Self::Surface, Self::Void];

    /// Its class.
    pub fn name(self) -> &'static str {
        match self {
            Self::Corona => "corona",
            Self::Floating => "floating",
            Self::Particle => "particle",
            Self::Surface => "surface",
            Self::Void => "void",
        }
    }

    pub(super) fn discharge(self, emitter: &mut Emitter, strength: Strength) {
        let random = &mut *emitter.random;
        if random.chance(0.3) {
            let (spells, duty) = (1 + random.below(4), random.log_between(0.1, 0.7));
            emitter.activity = Activity::spells(spells, duty, emitter.cycles, random);
        }
        match self {
            Self::Corona => corona(emitter, strength),
            Self::Floating => floating(emitter, strength),
            Self::Particle => particle(emitter, strength),
            Self::Surface => surface(emitter, strength),
            Self::Void => void(emitter, strength),
        }
        if emitter.random.chance(0.12) {
            cross_talk(emitter);
        }
    }
}

/// In a three-phase enclosure, the same kind of source is heard from the other conductors too.
fn cross_talk(emitter: &mut Emitter) {
    let own = emitter.emissions.len();
    for &degrees in emitter.random.one_of(&[&[120.0][..], &[240.0], &[120.0, 240.0]]) {
        let gain = emitter.random.log_between(0.12, 0.75);
        for at in 0..own {
            emitter.emissions.push(emitter.emissions[at].coupled(degrees, gain));
        }
    }
}

fn cluster(emitter: &mut Emitter, centre: f32, width: f32, droop: f32, lean: f32) -> Cluster {
    let random = &mut *emitter.random;
    Cluster {
        centre,
        width,
        skew: if random.chance(0.5) { random.between(-0.4, 0.4) } else { 0.0 },
        steepness: if random.chance(0.5) { 2.0 } else { random.log_between(2.0, 9.0) },
        droop: droop * random.unit().powi(2),
        lean: lean * random.bell() * random.unit(),
    }
}

/// The cluster of the other half-cycle, which is never quite the same.
fn opposite(emitter: &mut Emitter, cluster: Cluster, unlike: f32) -> Cluster {
    let random = &mut *emitter.random;
    Cluster {
        centre: cluster.centre + 180.0 + 0.6 * unlike * cluster.width * random.bell(),
        width: cluster.width * (unlike * random.bell()).exp(),
        ..cluster
    }
}

fn tail(emitter: &mut Emitter) -> Spread {
    let random = &mut *emitter.random;
    Spread::Tail { shape: if random.chance(0.3) { 1.0 } else { random.log_between(0.8, 2.2) } }
}

fn filled(emitter: &mut Emitter) -> Spread {
    let random = &mut *emitter.random;
    Spread::Filled { rise: random.log_between(0.5, 3.0), taper: random.log_between(0.9, 3.5) }
}

fn band(emitter: &mut Emitter, least: f32, most: f32) -> Spread {
    let above = emitter.random.log_between(least, most);
    Spread::Band { below: above * emitter.random.log_between(0.9, 1.8), above }
}

/// Many even pulses about the negative crest. At a higher voltage, fewer and often larger
/// streamers follow at the positive one.
fn corona(emitter: &mut Emitter, Strength { pulses, top, tailed, logarithmic, .. }: Strength) {
    let spreads = [
        (0.2, band(emitter, 0.015, 0.08)),
        (0.4, band(emitter, 0.08, if logarithmic { 0.6 } else { 0.3 })),
        (0.6 * tailed, filled(emitter)),
        (0.7 * tailed, tail(emitter)),
    ];
    let spread = emitter.random.weighted(&spreads);
    let width = emitter.random.between(3f32.sqrt(), 30f32.sqrt()).powi(2);
    let droop = if logarithmic { 0.8 } else { 0.3 };
    let negative = cluster(emitter, 270.0, width, droop, 0.2);
    emitter.cluster(pulses, top, spread, negative);
    if emitter.random.chance(0.5) {
        return;
    }
    let (pulses, top, spread) = match emitter.random.chance(0.5) {
        true => (pulses * emitter.random.log_between(0.015, 0.15), top, spread),
        false => {
            let spreads = [band(emitter, 0.05, 0.35), filled(emitter), tail(emitter)];
            let larger = emitter.random.log_between(1.0, if logarithmic { 8.0 } else { 3.0 });
            let fewer = emitter.random.log_between(0.01, 0.25);
            (pulses * fewer, top * larger, emitter.random.one_of(&spreads))
        }
    };
    let top = top * emitter.random.log_between(0.5, 1.4);
    let centre = 90.0 + 8.0 * emitter.random.bell();
    if emitter.random.chance(0.2) {
        // Each streamer leaves charge that holds the next one off, so they come in ranks.
        let apart = emitter.random.between(12.0, 35.0);
        for rank in 0..2 + emitter.random.below(2) {
            let rank = Cluster::bell(centre + apart * (rank as f32 - 0.7), 0.13 * apart);
            emitter.cluster(0.5 * pulses, top, spread, rank);
        }
    } else {
        let width = width * emitter.random.between(0.35, 1.0);
        emitter.cluster(pulses, top, spread, Cluster { centre, width, ..negative });
    }
}

/// A gap breaks down at one voltage, so its pulses are large, even, and alike in both half-cycles.
/// Each further gap adds a level.
fn floating(emitter: &mut Emitter, Strength { pulses, top, even, logarithmic, .. }: Strength) {
    let spread = match emitter.random.chance(0.5) {
        true => band(emitter, 0.006, 0.06),
        false => Spread::band(emitter.random.between(0.04, even)),
    };
    let width = emitter.random.between(6.0, 48.0);
    let mut positive = cluster(emitter, 45.0, width, if logarithmic { 0.06 } else { 0.025 }, 0.03);
    positive.steepness = positive.steepness.max(width / 7.0 - 2.0);
    let levels = emitter.random.weighted(&[(0.7, 1), (0.2, 2), (0.1, 3)]);
    let (mut pulses, mut top) = (pulses / 2.0, top);
    let afterpulses = emitter.random.chance(0.2);
    for _ in 0..levels {
        let negative = opposite(emitter, positive, 0.08);
        let fewer = emitter.random.log_between(0.55, 1.0).max(emitter.random.unit());
        let unlike = if emitter.random.chance(0.2) { 0.14 } else { 0.04 };
        let other = top * (unlike * emitter.random.bell()).exp();
        for (pulses, top, cluster) in [(pulses, top, positive), (pulses * fewer, other, negative)] {
            emitter.cluster(pulses, top, spread, cluster);
            if afterpulses {
                let spread = Spread::Filled { rise: 2.0, taper: 1.0 };
                let share = emitter.random.log_between(0.005, 0.05);
                emitter.cluster(pulses * share, top, spread, cluster);
            }
        }
        pulses *= emitter.random.log_between(0.15, 1.5);
        top *= emitter.random.log_between(if logarithmic { 0.12 } else { 0.4 }, 0.85);
        positive.centre += 6.0 * emitter.random.bell();
        positive.width *= emitter.random.between(0.7, 1.1);
    }
}

/// A particle lands at any phase. It discharges by how far its charge is from the one that the
/// voltage of that moment gives it, so the largest pulses follow the voltage.
fn particle(emitter: &mut Emitter, Strength { pulses, top, tailed, .. }: Strength) {
    let long_tail = emitter.random.chance(tailed);
    let spreads = [
        (0.4, filled(emitter)),
        (0.35, Spread::Tail { shape: emitter.random.between(2.0, 4.5) }),
        (0.25, band(emitter, 0.16, 0.4)),
    ];
    let spread = if long_tail { tail(emitter) } else { emitter.random.weighted(&spreads) };
    let random = &mut *emitter.random;
    // What is left at the voltage's zeros. Few pulses with no such dip could not be told from noise.
    let most = match pulses {
        2000.0.. if long_tail => 1.0,
        800.0.. => 0.75,
        _ => 0.4,
    };
    let valley = most * random.unit().powf(if long_tail { 0.7 } else { 1.8 });
    let (power, negative) = (random.log_between(0.8, 2.0), 1.0 - 0.25 * random.unit().powi(2));
    // The field lifts it, so it lands more often at some phases, and lopsidedly.
    let lifted = if random.chance(if long_tail { 0.3 } else { 0.7 }) { 1.0 } else { 0.0 };
    let (bunching, early) = (lifted * random.between(0.0, 0.8), random.between(-50.0, 50.0));
    let lean = lifted * random.between(-0.25, 0.25);
    let shape = |lag: f32| {
        move |degrees: f32| {
            let phase = (degrees - lag).to_radians();
            let voltage = (phase + lean * phase.sin().powi(2)).sin();
            let swing = voltage.abs().powf(power) * if voltage < 0.0 { negative } else { 1.0 };
            let rate = 1.0 - bunching * (phase + early.to_radians()).cos().powi(2);
            (rate, valley + (1.0 - valley) * swing)
        }
    };
    emitter.emit(pulses, top, spread, shape(0.0));
    if !long_tail && emitter.random.chance(0.5) {
        // Short hops, after which it still has most of its charge.
        let (lag, lower) = (emitter.random.between(-40.0, 40.0), emitter.random.between(0.3, 0.7));
        let pulses = pulses * emitter.random.between(0.2, 1.0);
        emitter.emit(pulses, top * lower, spread, shape(lag));
    }
}

/// One electrode is metal and the other an insulator, so the pulses of one half-cycle are far
/// larger. They grow with the voltage.
fn surface(emitter: &mut Emitter, Strength { pulses, top, tailed, logarithmic, .. }: Strength) {
    let spread =
        if emitter.random.chance(0.3 + 0.7 * tailed) { tail(emitter) } else { filled(emitter) };
    let width = emitter.random.between(11.0, 30.0);
    let mut large = cluster(emitter, 55.0, width, 0.5, 0.2);
    large.droop += 0.1;
    let small = opposite(emitter, large, 0.2);
    let share = emitter.random.between(0.25, 0.7);
    let lower = emitter.random.log_between(if logarithmic { 0.12 } else { 0.2 }, 0.52);
    emitter.cluster(pulses * share, top, spread, large);
    emitter.cluster(pulses * (1.0 - share), top * lower, spread, small);
}

/// Both walls of a cavity are alike, so it discharges on both rising flanks. With free electrons
/// at hand it fires as soon as it can, in heaps. Without, it waits, and the pulse is as large as
/// the field has grown meanwhile: an arc, or "rabbit ear".
fn void(emitter: &mut Emitter, strength: Strength) {
    let random = &mut *emitter.random;
    let lopsided = random.chance(0.35);
    let share = 0.5 + random.between(-1.0, 1.0) * if lopsided { 0.27 } else { 0.06 };
    let lower = 1.0 - random.unit() * if lopsided { 0.38 } else { 0.12 };
    let halves = [(share, 1.0), (1.0 - share, lower)];
    if random.chance(strength.tailed) {
        let spread = tail(emitter);
        return heaps(emitter, strength, halves, spread);
    }
    let mut cavity = strength;
    for _ in 0..random.weighted(&[(0.6, 1), (0.27, 2), (0.13, 3)]) {
        let most = if strength.logarithmic { 0.65 } else { 0.45 };
        let spreads = [filled(emitter), band(emitter, strength.even, most)];
        let spread = emitter.random.one_of(&spreads);
        match emitter.random.unit() {
            ..0.45 => heaps(emitter, cavity, halves, spread),
            0.45..0.53 => streaks(emitter, cavity, halves),
            _ => ears(emitter, cavity, halves),
        }
        cavity.pulses *= emitter.random.log_between(0.2, 1.5);
        cavity.top *= emitter.random.log_between(0.3, 1.1);
    }
}

/// Each half-cycle's share of the pulses, and its relative amplitude.
type Halves = [(f32, f32); 2];

fn heaps(emitter: &mut Emitter, strength: Strength, halves: Halves, spread: Spread) {
    let width = match emitter.random.chance(0.13) {
        true => emitter.random.log_between(1.8, 8.0),
        false => emitter.random.between(8.0, 33.0),
    };
    let lean = if emitter.random.chance(0.2) { 0.6 } else { 0.15 };
    let mut positive = cluster(emitter, 45.0, width, if width < 24.0 { 0.5 } else { 0.25 }, lean);
    positive.steepness = positive.steepness.max(width / 8.0 - 1.0);
    let clusters = [positive, opposite(emitter, positive, 0.13)];
    for ((share, height), cluster) in halves.into_iter().zip(clusters) {
        emitter.cluster(strength.pulses * share, strength.top * height, spread, cluster);
    }
}

/// A flat cavity or a crack fires in a short stretch of the flank, over which its pulses change
/// steeply, and not alike in both half-cycles.
fn streaks(emitter: &mut Emitter, Strength { pulses, top, .. }: Strength, halves: Halves) {
    let (width, sign) = (emitter.random.between(4.0, 14.0), emitter.random.one_of(&[-1.0, 1.0]));
    for ((share, height), turn) in halves.into_iter().zip([0.0, 180.0]) {
        let (spread, random) = (band(emitter, 0.1, 0.45), &mut *emitter.random);
        let lean = sign * random.between(0.2, 0.7);
        let streak =
            Cluster::bell(45.0 + turn + 7.0 * random.bell(), width * random.between(0.7, 1.4));
        let streak = Cluster { lean, steepness: 4.0, ..streak };
        emitter.cluster(pulses * share, top * height * (-lean.abs()).exp(), spread, streak);
    }
}

fn ears(emitter: &mut Emitter, Strength { pulses, top, .. }: Strength, halves: Halves) {
    let spread = band(emitter, 0.025, 0.12);
    let beneath = [filled(emitter), band(emitter, 0.15, 0.4)];
    let random = &mut *emitter.random;
    // The field of the charge that the last discharge left, as a share of the crest.
    let memory = random.between(0.0, 0.9);
    let zero = -memory.asin().to_degrees();
    let first = zero + random.between(3.0, 30.0);
    let last = match random.chance(0.5) {
        true => random.between(60.0, 130.0),
        false => 180.0 - zero - random.between(3.0, 30.0),
    };
    let (middle, half) = ((first + last) / 2.0, (last - first) / 2.0);
    // The longer it has waited, the fewer cycles are left that have not fired.
    let fading = random.between(-0.2, 1.2);
    let arc = random.log_between(0.2, 1.0).max(random.between(-1.5, 1.0));
    let (under_arc, body) = (random.chance(0.55), random.between(0.15, 0.55));
    let turtle = Cluster::bell(random.between(15.0, 60.0), half * random.between(0.25, 0.5));
    for ((share, height), turn) in halves.into_iter().zip([0.0, 180.0]) {
        let (pulses, top) = (pulses * share, top * height);
        let shape = |degrees: f32| {
            let along = away(degrees - turn, middle) / half;
            if along.abs() > 1.0 {
                return (0.0, 0.0);
            }
            let field = ((degrees - turn).to_radians().sin() + memory) / (1.0 + memory);
            ((-fading * along).exp() * (1.0 - along.powi(8)), field)
        };
        emitter.emit(pulses * arc, top, spread, shape);
        if under_arc {
            emitter.emit(pulses * (1.0 - arc), top, beneath[0], shape);
        } else {
            let turtle =
                Cluster { centre: turtle.centre + turn, steepness: 3.0, droop: 0.15, ..turtle };
            emitter.cluster(pulses * (1.0 - arc), top * body, beneath[1], turtle);
        }
    }
}
