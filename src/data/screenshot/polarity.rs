//! Bipolar plots, which draw negative pulses below an axis across the middle.

use super::raster::Plane;

const PHASES: usize = 36;

/// One side of the axis: for each row from the axis outwards, the share of each phase bin that is
/// inked.
struct Side(Vec<[f32; PHASES]>);

impl Side {
    fn of_rows(&self) -> Vec<f32> {
        self.0.iter().map(|row| row.iter().sum::<f32>() / PHASES as f32).collect()
    }

    fn of_phases(&self) -> [f32; PHASES] {
        std::array::from_fn(|phase| self.0.iter().map(|row| row[phase]).sum())
    }

    /// The row within which `share` of the ink lies.
    fn quantile(&self, share: f32) -> usize {
        let rows = self.of_rows();
        let mut left = share * rows.iter().sum::<f32>();
        rows.iter()
            .take_while(|&row| {
                left -= row;
                left > 0.0
            })
            .count()
    }
}

fn inked(ink: &Plane<u8>) -> Vec<[f32; PHASES]> {
    let row = |y| {
        std::array::from_fn(|phase| {
            let bin = &ink.row(y)[phase * ink.width / PHASES..(phase + 1) * ink.width / PHASES];
            bin.iter().filter(|&&ink| ink > 0).count() as f32 / bin.len().max(1) as f32
        })
    };
    (0..ink.height).map(row).collect()
}

fn sides(rows: &[[f32; PHASES]], axis: usize) -> [Side; 2] {
    [rows[..axis].iter().rev().copied().collect(), rows[axis..].to_vec()].map(Side)
}

/// The first row below the axis that the ink is most nearly mirrored in, near the middle.
pub fn axis(ink: &Plane<u8>) -> usize {
    let (rows, middle, slack) = (inked(ink), ink.height / 2, ink.height / 25);
    // The instrument's threshold leaves a gap around the axis.
    let [above, below] = sides(&rows, middle).map(|side| side.quantile(0.03));
    if above.min(below) > slack / 3 {
        return (middle + below / 2 - above / 2).clamp(middle - slack, middle + slack);
    }
    let rows = Side(rows).of_rows();
    let mirrored = |axis: usize| {
        let pairs = rows[..axis].iter().rev().zip(&rows[axis..]);
        pairs.map(|(above, below)| above.min(*below)).sum::<f32>()
            - 1e-4 * axis.abs_diff(middle) as f32
    };
    (middle - slack..=middle + slack)
        .max_by(|a, b| mirrored(*a).total_cmp(&mirrored(*b)))
        .unwrap_or(middle)
}

/// Whether the pulses start from `axis` on both sides. A cluster or a noise floor that merely lies
/// at half height does not, nor do pulses at full scale over a floor.
pub fn is_bipolar(ink: &Plane<u8>, axis: usize) -> bool {
    let (rows, height) = (inked(ink), ink.height as f32);
    let is_floor =
        |row: &[f32; PHASES]| row.iter().filter(|&&bin| bin > 0.0).count() * 10 >= PHASES * 9;
    let sides = sides(&rows, axis);
    // Noise lies around the axis. Anywhere else, it is the floor of a plot of magnitudes.
    let floors =
        sides.each_ref().map(|side| side.0.iter().rposition(is_floor).map_or(0, |last| last + 1));
    if floors[0].abs_diff(floors[1]) as f32 > 0.03 * height || floors[0] as f32 > 0.1 * height {
        return false;
    }
    // It may have each sign for half of the cycle.
    let pairs = sides[0].0.iter().zip(&sides[1].0).take(ink.height / 10);
    let joined = pairs.map(|(above, below)| std::array::from_fn(|at| above[at] + below[at]));
    let floor = floors[0]
        .max(floors[1])
        .max(joined.collect::<Vec<_>>().iter().rposition(is_floor).map_or(0, |last| last + 1));
    let sides = sides.map(|side| Side(side.0[floor.min(side.0.len())..].to_vec()));
    let phases = sides.each_ref().map(Side::of_phases);
    let [above, below] = phases.map(|phases| phases.iter().sum::<f32>());
    let starts = sides.each_ref().map(|side| side.quantile(0.03) as f32 / height);
    let ends = sides.each_ref().map(|side| side.quantile(0.98) as f32 / height);
    // The sides have their pulses at the same phases, or half a cycle apart.
    let shared = |turn: usize| {
        (0..PHASES)
            .map(|at| (phases[0][at] / above).min(phases[1][(at + turn) % PHASES] / below))
            .sum::<f32>()
    };
    let is_clustered = |phases: &[f32; PHASES]| {
        let mut sorted = *phases;
        sorted.sort_by(f32::total_cmp);
        sorted[PHASES / 2..].iter().sum::<f32>() > 0.7 * sorted.iter().sum::<f32>()
    };
    let mirrored = above.min(below) > 0.1 * above.max(below)
        && (floor > 0 || (starts[0] - starts[1]).abs() < 0.025)
        && starts[0] < 0.2
        && shared(0).max(shared(PHASES / 2)) > 0.4
        && phases.iter().all(is_clustered);
    let has_gap =
        floor == 0 && sides.iter().all(|side| side.quantile(0.002) as f32 > 0.012 * height);
    let width_at_axis = rows[axis - 2..axis + 2]
        .iter()
        .map(|row| row.iter().filter(|&&bin| bin > 0.0).count())
        .max();
    let thins_out = |side: &Side| {
        let bands: Vec<f32> =
            side.of_rows().chunks(ink.height / 16).map(|band| band.iter().sum()).collect();
        bands[1..].iter().all(|&band| band < 0.9 * bands[0])
    };
    let spreads = floor > 0
        || width_at_axis > Some(PHASES / 3)
            && ends[0] + ends[1] > 0.15
            && sides.iter().all(thins_out);
    mirrored && (has_gap || spreads)
}

/// The magnitudes, with the axis as the bottom row.
pub fn fold(ink: &Plane<u8>, axis: usize, join: fn(u8, u8) -> u8) -> Plane<u8> {
    let height = axis.max(ink.height - axis);
    let mut folded = Plane { width: ink.width, height, values: vec![0; ink.width * height] };
    for y in 0..ink.height {
        let out = if y < axis { axis - 1 - y } else { y - axis };
        let row = folded.values[(height - 1 - out) * ink.width..].iter_mut();
        row.zip(ink.row(y)).for_each(|(sum, &ink)| *sum = join(*sum, ink));
    }
    folded
}
