//! Whether a recording would show a defect, judged by the pulses expected on a coarse grid.

use super::defect::Defect;
use super::emission::Emission;
use super::instrument::Instrument;

const SECTORS: usize = 16;
const ROWS: usize = 24;
/// The fewest pulses that show a defect.
const FEWEST: f32 = 22.0;
/// A source shows in a cell where it has at least this share of the pulses.
const PREVAILING: f32 = 0.33;

/// Pulses in a phase bin of a mean cycle, by sector and by row.
#[derive(Clone)]
pub(super) struct Expected {
    instrument: Instrument,
    rates: [[f32; ROWS]; SECTORS],
}

impl Expected {
    pub fn of(instrument: &Instrument, emissions: &[Emission]) -> Self {
        // Finer at the bottom, where weak sources meet the floor.
        let edges: [f32; ROWS] = std::array::from_fn(|row| {
            let height = (row as f32 / ROWS as f32).powf(1.5);
            let place = instrument.pedestal + (1.0 - instrument.pedestal) * height;
            let rows = instrument.rows as f32;
            instrument.edge((place * rows).floor() / rows)
        });
        let mut rates = [[0.0; ROWS]; SECTORS];
        for (emission, bin) in itertools::iproduct!(emissions, 0..instrument.phases) {
            let sector = &mut rates[bin * SECTORS / instrument.phases];
            instrument.add_rates(emission, bin, &edges, sector);
        }
        let bins = instrument.phases as f32 / SECTORS as f32;
        rates.as_flattened_mut().iter_mut().for_each(|rate| *rate /= bins);
        Self { instrument: *instrument, rates }
    }

    pub fn plus(mut self, other: &Self) -> Self {
        let pairs = self.rates.as_flattened_mut().iter_mut().zip(other.rates.as_flattened());
        pairs.for_each(|(sum, rate)| *sum += rate);
        self
    }

    /// The row below which four in five of the pulses lie.
    pub fn height(&self) -> f32 {
        let of_row = |row: usize| self.rates.iter().map(|sector| sector[row]).sum::<f32>();
        let mut left = 0.8 * (0..ROWS).map(of_row).sum::<f32>();
        for row in 0..ROWS {
            if left < of_row(row) {
                return row as f32 + left / of_row(row);
            }
            left -= of_row(row);
        }
        0.0
    }

    /// Whether enough of these pulses stand out among `all` to show what kind of defect they are.
    pub fn shows(&self, defect: Defect, all: &Self) -> bool {
        let Instrument { cycles, phases, .. } = self.instrument;
        let seen: [f32; SECTORS] = std::array::from_fn(|sector| {
            let (mut clear, mut seen) = (1.0, 0.0);
            for (own, &all) in self.rates[sector].iter().zip(&all.rates[sector]).rev() {
                let counted = self.instrument.counted(all, &mut clear);
                if *own > PREVAILING * all {
                    seen += counted * own / all;
                }
            }
            seen * (cycles * phases) as f32 / SECTORS as f32
        });
        let near = |sector: usize| (0..3).map(|next| seen[(sector + next) % SECTORS]).sum::<f32>();
        let in_both_halves = (0..SECTORS / 2).any(|at| near(at).min(near(at + SECTORS / 2)) > 7.0);
        let total: f32 = seen.iter().sum();
        match defect {
            Defect::Corona => total >= 0.6 * FEWEST,
            Defect::Floating | Defect::Void => total >= FEWEST && in_both_halves,
            Defect::Surface => total >= 2.0 * FEWEST && in_both_halves,
            Defect::Particle => {
                total >= 4.0 * FEWEST && seen.iter().filter(|&&seen| seen > 2.0).count() >= 10
            }
        }
    }
}
