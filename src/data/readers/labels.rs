//! What the title, the header and the index column of a table say about it.

use crate::data::read_options::Orientation;
use crate::data::{ReadOptions, Unit};

/// Numbers that only rise or only fall, as labels do and measurements do not.
#[derive(Clone, Copy)]
pub struct Axis {
    first: f64,
    pub step: f64,
    len: usize,
    pub even: bool,
}

impl Axis {
    pub fn of(
        values: impl ExactSizeIterator<Item = f64> + DoubleEndedIterator + Clone,
    ) -> Option<Self> {
        let (len, first, last) =
            (values.len(), values.clone().next()?, values.clone().next_back()?);
        let step = (last - first) / (len as f64 - 1.0);
        let mut pairs = values.clone().zip(values.clone().skip(1));
        if len < 3 || !pairs.all(|(a, b)| (b - a) * step > 0.0) {
            return None;
        }
        // Labels are rounded, as in 0, 3, 6, 8.
        let near = |(at, value): (usize, f64)| {
            (value - first - at as f64 * step).abs() <= 0.5 * step.abs()
        };
        let even = values.enumerate().all(near);
        // The fewer they are, the likelier that measurements line up by chance.
        let counts = even && step == 1.0 && (first == 0.0 || first == 1.0);
        (counts || (even && len >= 8) || len >= 32).then_some(Self { first, step, len, even })
    }

    /// Once round the cycle, in other steps than an index would take.
    fn is_phase(self) -> bool {
        let span = self.step * self.len as f64;
        self.even && self.step != 1.0 && (359.0..=361.0 + self.step).contains(&span)
    }
}

#[derive(Default)]
pub struct Labels {
    header: Option<Axis>,
    index: Option<Axis>,
    pub phase_rows: Option<bool>,
    /// The phase of the first bin, if it is not the start of the cycle.
    pub first_angle: f64,
    /// The unit that a heading gives the values.
    pub unit: Option<Unit>,
    /// One that any text above the numbers names, perhaps for something else.
    pub mentioned_unit: Option<Unit>,
    pub notes: Vec<String>,
}

impl Labels {
    pub fn new(header: Option<Axis>, index: Option<Axis>) -> Self {
        let phase = [(false, header), (true, index)]
            .into_iter()
            .find_map(|(rows, axis)| Some((rows, axis.filter(|axis| axis.is_phase())?)));
        // A label may be its bin's start, centre or end.
        let first_angle = match phase {
            Some((_, axis)) if !(0.0..=axis.step * 1.2).contains(&axis.first) => {
                (axis.first / axis.step + 0.25).floor() * axis.step
            }
            _ => 0.0,
        };
        Self {
            header,
            index,
            phase_rows: phase.map(|(rows, _)| rows),
            first_angle,
            ..Self::default()
        }
    }

    /// The labels across the phase, which in a pattern are amplitudes.
    pub fn amplitudes(&self, options: &ReadOptions) -> Option<Axis> {
        match options.orientation {
            Some(Orientation::PhaseRows) => self.header,
            None if self.phase_rows == Some(true) => self.header,
            _ => self.index,
        }
    }
}

/// The first unit that `texts` name.
pub fn unit_in<'a>(texts: impl Iterator<Item = &'a str>) -> Option<Unit> {
    // Only as it is spelt, and longer than a letter: MV is a switchgear, and C a phase.
    let mut words = texts.flat_map(|text| text.split(|c: char| !c.is_alphabetic()));
    words.find_map(|word| {
        let spelt = |unit: &Unit| word.len() > 1 && unit.name() == word.replace(['µ', 'μ'], "u");
        word.parse().ok().filter(spelt).filter(|&unit| unit != Unit::COUNTS)
    })
}
