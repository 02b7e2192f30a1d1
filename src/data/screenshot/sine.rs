//! The sine that shows the test voltage: found by fitting one to the thin, sloping lines.

use std::f32::consts::TAU;

use super::raster::{Colour, Hue, Plane, Raster, distance, runs, share};
use crate::kernels::Random;

/// The columns that are searched for lines, and the lines kept in each quarter of one.
const COLUMNS: usize = 80;
const KEPT: usize = 2;
const TRIALS: usize = 1600;

#[derive(Clone, Copy)]
struct Point {
    x: f32,
    y: f32,
    colour: Colour,
    hue: Hue,
}

/// `y = middle + sin * sin(rate * x) + cos * cos(rate * x)`
#[derive(Clone, Copy)]
struct Sine {
    rate: f32,
    middle: f32,
    sin: f32,
    cos: f32,
}

impl Sine {
    /// By least squares.
    fn through(points: &[Point], rate: f32) -> Option<Self> {
        let mut rows = [[0f64; 4]; 3];
        for point in points {
            let (sin, cos) = (rate * point.x).sin_cos();
            let terms = [1.0, sin, cos, point.y].map(f64::from);
            (0..3).for_each(|row| (0..4).for_each(|at| rows[row][at] += terms[row] * terms[at]));
        }
        for pivot in 0..3 {
            let lead = Some(rows[pivot][pivot]).filter(|lead| *lead > 1e-3)?;
            let unit = rows[pivot].map(|value| value / lead);
            rows = rows.map(|row| std::array::from_fn(|at| row[at] - row[pivot] * unit[at]));
            rows[pivot] = unit;
        }
        let [middle, sin, cos] = rows.map(|row| row[3] as f32);
        Some(Self { rate, middle, sin, cos })
    }

    /// The one that starts its period at `start`, as most do.
    fn from_start(a: Point, b: Point, start: f32, rate: f32) -> Self {
        let [at_a, at_b] = [a, b].map(|point| (rate * (point.x - start)).sin());
        let (amplitude, (sin, cos)) = ((a.y - b.y) / (at_a - at_b), (rate * start).sin_cos());
        Self { rate, middle: a.y - amplitude * at_a, sin: amplitude * cos, cos: -amplitude * sin }
    }

    /// Its row at `x`, and the unit vector across it.
    fn at(self, x: f32) -> (f32, [f32; 2]) {
        let (sin, cos) = (self.rate * x).sin_cos();
        let slope = self.rate * (self.sin * cos - self.cos * sin);
        let length = (1.0 + slope * slope).sqrt();
        (self.middle + self.sin * sin + self.cos * cos, [-slope / length, 1.0 / length])
    }

    /// The point of each column that lies on it.
    fn inliers(self, columns: &[Vec<Point>], hue: Hue, within: f32) -> impl Iterator<Item = Point> {
        columns.iter().filter_map(move |points| {
            let (y, across) = self.at(points[0].x);
            let is_near = |point: &Point| (point.y - y).abs() * across[1] <= within;
            points.iter().copied().find(|point| is_near(point) && point.hue.is_like(hue))
        })
    }
}

/// Paints over one sine, and says whether there was one.
pub fn erase(raster: &mut Raster, background: Colour, noise: u8) -> bool {
    let reach = raster.line_reach() as f32 + 1.5;
    let columns = (0..COLUMNS).map(|at| (2 * at + 1) * raster.width / (2 * COLUMNS));
    let pulses = Hue::of(raster.usual_ink(background), background);
    let columns = columns.map(|x| sloping_lines(raster, x, background, pulses, reach));
    let columns: Vec<_> = columns.filter(|points| !points.is_empty()).collect();
    let Some((sine, hue)) = fit(&columns, raster, pulses) else { return false };
    let strongest = sine.inliers(&columns, hue, 2.0).map(|point| point.colour);
    let mut colours: Vec<_> = strongest.collect();
    colours.sort_by_key(|&colour| distance(colour, background));
    let Some(&colour) = colours.get(colours.len() / 2) else { return false };
    let (found, stands_out) = (is_drawn(raster, sine, colour, reach), !hue.is_like(pulses));
    if found {
        let is_pulse = |colour| {
            stands_out
                && noise == 0
                && distance(colour, background) > 48
                && Hue::of(colour, background).is_like(pulses)
        };
        paint(raster, sine, reach + f32::from(noise > 0), is_pulse);
    }
    found
}

/// Where the longest thin lines cross a column at a slope, above all those of another colour than
/// the `pulses`.
fn sloping_lines(
    raster: &Raster,
    x: usize,
    background: Colour,
    pulses: Hue,
    reach: f32,
) -> Vec<Point> {
    let directions =
        [-75f32, -65.0, -55.0, -45.0, -33.0, -20.0, 20.0, 33.0, 45.0, 55.0, 65.0, 75.0]
            .map(|degrees| degrees.to_radians().sin_cos());
    let length = |y: usize, (down, right): (f32, f32)| {
        let (colour, x, y) = (raster.at(x, y), x as f32, y as f32);
        let beside = |side: f32| distance(colour, raster.near(x - side * down, y + side * right));
        let ridge = Some(beside(reach)).filter(|&one| one > 20)?.min(beside(-reach));
        let along = |sign: f32| {
            let pixel = |step: u8| {
                let step = sign * f32::from(step);
                raster.near(x + step * right, y + step * down)
            };
            (1..12).take_while(|&step| distance(colour, pixel(step)) < ridge / 4 * 3).count()
        };
        Some(ridge)
            .filter(|&ridge| ridge > 20)
            .map(|_| along(1.0) + along(-1.0))
            .filter(|&all| all >= 2)
    };
    let mut found = Vec::new();
    let is_ink = |colour| distance(colour, background) > 20;
    // Amid dense pulses a line adds little to the fit, and takes most of the time.
    let is_exposed = |y: usize| {
        let around = [
            (1.0, 0.0),
            (-1.0, 0.0),
            (0.0, 1.0),
            (0.0, -1.0),
            (0.7, 0.7),
            (-0.7, -0.7),
            (0.7, -0.7),
            (-0.7, 0.7),
        ];
        around
            .iter()
            .filter(|(right, down)| {
                !is_ink(raster.near(x as f32 + right * reach, y as f32 + down * reach))
            })
            .count()
            >= 4
    };
    for y in (0..raster.height).filter(|&y| is_ink(raster.at(x, y)) && is_exposed(y)) {
        found.extend(
            directions.iter().filter_map(|&way| length(y, way)).max().map(|length| (y, length)),
        );
    }
    let mut lines: Vec<_> = found
        .chunk_by(|a, b| a.0 + 1 == b.0)
        .map(|rows| {
            let length = rows.iter().map(|row| row.1).max().unwrap_or(0);
            let y = (rows[0].0 + rows[rows.len() - 1].0) as f32 / 2.0;
            let colour = raster.near(x as f32, y);
            let hue = Hue::of(colour, background);
            (
                length + if hue.is_like(pulses) { 0 } else { 8 },
                Point { x: x as f32, y, colour, hue },
            )
        })
        .collect();
    lines.sort_by_key(|(length, _)| std::cmp::Reverse(*length));
    let mut kept = [0; 4];
    let has_room = |point: &Point| {
        let kept = &mut kept[4 * point.y as usize / raster.height];
        *kept += 1;
        *kept <= KEPT
    };
    lines.into_iter().map(|(_, point)| point).filter(has_room).collect()
}

/// RANSAC, for a period near the plot's width.
fn fit(columns: &[Vec<Point>], raster: &Raster, pulses: Hue) -> Option<(Sine, Hue)> {
    let (width, height) = (raster.width as f32, raster.height as f32);
    if columns.len() < COLUMNS / 6 {
        return None;
    }
    let (mut random, within) = (Random::new(0), raster.line_reach() as f32 + 1.0);
    // The arcs of a pattern can follow a low sine, and have the pulses' colour.
    let is_tall = |sine: &Sine, hue: Hue| {
        let lowest = if hue.is_like(pulses) { 0.18 } else { 0.1 };
        (lowest..0.7).contains(&(sine.sin.hypot(sine.cos) / height))
    };
    let trial = |number: usize| {
        let mut pick = |third: usize, like: Option<Hue>| {
            let mut drawn = (0..8).map(|_| {
                let points = &columns[(third * columns.len() + random.below(columns.len())) / 3];
                points[random.below(points.len()).min(random.below(points.len()))]
            });
            drawn.find(|point| like.is_none_or(|hue| point.hue.is_like(hue)))
        };
        let a = pick(0, None)?;
        let (b, c) = (pick(1, Some(a.hue))?, pick(2, Some(a.hue))?);
        let other = if number % 8 < 4 { b } else { c };
        let sine = match number % 4 {
            0 => Sine::from_start(a, other, 0.0, TAU / width),
            // Between a plotting library's margins.
            1 => Sine::from_start(a, other, width / 22.0, TAU * 1.1 / width),
            2 => Sine::through(&[a, b, c], TAU / width)?,
            _ => Sine::through(&[a, b, c], TAU / (random.between(0.85, 1.25) * width))?,
        };
        is_tall(&sine, a.hue).then_some((sine, a.hue))
    };
    // Among dense pulses, any curve finds points. Only a drawn one finds more than its neighbour.
    let support = |&(sine, hue): &(Sine, Hue)| {
        let count = |sine: Sine| sine.inliers(columns, hue, within / 2.0).count();
        match count(sine) {
            few if few < COLUMNS / 10 => 0,
            many => many.saturating_sub(count(Sine { middle: sine.middle - 4.0 * within, ..sine })),
        }
    };
    let (mut sine, hue) = (0..TRIALS).filter_map(trial).max_by_key(support)?;
    for (within, step) in [(1.5 * within, 3e-3), (within, 1e-3), (1.5, 4e-4)] {
        let points: Vec<_> = sine.inliers(columns, hue, within).collect();
        let error = |sine: &Sine| {
            let off = |point: &Point| (sine.at(point.x).0 - point.y).abs() * sine.at(point.x).1[1];
            points.iter().map(off).sum::<f32>()
        };
        let rates = (-10i8..=10).map(|steps| sine.rate * (1.0 + f32::from(steps) * step));
        let fits = rates.filter_map(|rate| Sine::through(&points, rate));
        sine = fits
            .min_by(|a, b| error(a).total_cmp(&error(b)))
            .filter(|_| points.len() >= COLUMNS / 8)?;
    }
    is_tall(&sine, hue).then_some((sine, hue))
}

/// Whether a line follows the whole sine, as none follows a copy of it nearby. The arcs of a
/// particle's pattern follow half of one.
fn is_drawn(raster: &Raster, sine: Sine, colour: Colour, reach: f32) -> bool {
    let followed = |shift: f32, quarter: usize| {
        let is_line = |x: usize| {
            let (y, [right, down]) = sine.at(x as f32);
            let pixel = |off: f32| raster.near(x as f32 + off * right, y + off * down);
            let beside = [-reach, reach].map(|off| distance(pixel(shift + off), colour));
            let own = [-0.7, 0.0, 0.7].map(|off| distance(pixel(shift + off), colour));
            let (own, beside) = (own.into_iter().fold(255, u8::min), beside[0].min(beside[1]));
            own < beside - beside / 3 && beside - own > 12
        };
        share((quarter * raster.width / 4..(quarter + 1) * raster.width / 4).map(is_line))
    };
    let quarters = |shift: f32| [0, 1, 2, 3].map(|quarter| followed(shift, quarter));
    let (on, [above, below]) = (quarters(0.0), [-2.5, 2.5].map(|by| quarters(by * reach)));
    let excess = [0, 1, 2, 3].map(|at| on[at] - (above[at] + below[at]) / 2.0);
    excess.iter().sum::<f32>() > 1.4 && excess.iter().filter(|&&share| share > 0.2).count() >= 3
}

/// Each pixel of the line takes the colour of its mirror image in the line's nearer edge, along its
/// row: a pattern changes more slowly with the phase than with the amplitude.
fn paint(raster: &mut Raster, sine: Sine, reach: f32, is_pulse: impl Fn(Colour) -> bool) {
    let (width, height) = (raster.width, raster.height);
    let mut band = Plane { width, height, values: vec![0; width * height] };
    for x in 0..width {
        let (middle, [_, down]) = sine.at(x as f32);
        let rows = (middle - reach / down).ceil() as usize..=(middle + reach / down) as usize;
        rows.take_while(|&y| y < height).for_each(|y| band.set(x, y, 1));
    }
    for y in 0..height {
        for run in runs(band.row(y), 0, 2) {
            for x in run.clone() {
                let mut sources = [(2 * run.start).wrapping_sub(x + 1), 2 * run.end - 1 - x];
                sources.rotate_left(usize::from(2 * x >= run.start + run.end));
                let sources = sources.into_iter().chain([run.start.wrapping_sub(1), run.end]);
                let source = sources.into_iter().find(|&x| x < width && band.at(x, y) == 0);
                if let Some(source) = source.filter(|_| !is_pulse(raster.at(x, y))) {
                    raster.set(x, y, raster.at(source, y));
                }
            }
        }
    }
}
