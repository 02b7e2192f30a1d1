//! From colours to ink that rises with the count.
//!
//! A colour map is a path through the colours. It is taken from the colour bar, or is a well-known
//! one, or else is traced through the plot's own colours.

use std::collections::BTreeMap;

use super::raster::{Colour, Plane, Raster, distance};
use crate::data::colour_map::ColourMap;

type Point = [f32; 3];

/// The ink of the lowest count, where the map does not fade into the background.
const LOWEST_INK: f32 = 64.0;
const STEPS: usize = 64;
const KNOWN: [(&str, ColourMap); 7] = [
    ("jet", ColourMap::Jet),
    ("hot", ColourMap::Hot),
    ("turbo", ColourMap::Turbo),
    ("viridis", ColourMap::Viridis),
    ("plasma", ColourMap::Plasma),
    ("inferno", ColourMap::Inferno),
    ("magma", ColourMap::Magma),
];
/// Many instruments run through the pure hues.
const RAINBOW: [Colour; 5] = [[0, 0, 255], [0, 255, 255], [0, 255, 0], [255, 255, 0], [255, 0, 0]];

fn point(colour: Colour) -> Point {
    colour.map(f32::from)
}

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Point, b: Point) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn apart(a: Point, b: Point) -> f32 {
    dot(minus(a, b), minus(a, b)).sqrt()
}

/// Colours that are alike, each with the number of its pixels.
type Palette = Vec<(Point, f32)>;

/// The plot's colours, by where they lie.
struct Palettes {
    /// Beside the background, and so perhaps blended with it.
    edge: Palette,
    /// With the background right above: the outline of clusters, and lone pulses.
    top: Palette,
    /// Amid other ink.
    inner: Palette,
    /// Amid their like, and so blended with nothing.
    flat: Palette,
}

impl Palettes {
    fn of(raster: &Raster, contrast: &Plane<u8>) -> Self {
        let mut sums = [(); 4].map(|_| BTreeMap::<Colour, (Point, f32)>::new());
        let step = (1 + raster.values.len() / 100_000).isqrt();
        for y in (1..raster.height - 1).step_by(step) {
            for x in (1..raster.width - 1).step_by(step).filter(|&x| contrast.at(x, y) > 0) {
                let (colour, around) =
                    (raster.at(x, y), [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)]);
                let farther = [(-3.0, 0.0), (3.0, 0.0), (0.0, -3.0), (0.0, 3.0)];
                let at_edge = around.iter().any(|&(x, y)| contrast.at(x, y) == 0)
                    || farther
                        .iter()
                        .any(|(right, down)| contrast.near(x as f32 + right, y as f32 + down) == 0);
                let like = around.map(|(x, y)| distance(raster.at(x, y), colour) <= 12);
                let is_flat = (like[0] || like[1]) && (like[2] || like[3]);
                for (sums, _) in sums
                    .iter_mut()
                    .zip([
                        at_edge,
                        contrast.at(x, y - 1) == 0 || contrast.at(x, y.saturating_sub(2)) == 0,
                        !at_edge,
                        is_flat && !at_edge,
                    ])
                    .filter(|(_, is)| *is)
                {
                    let (sum, count) = sums.entry(colour.map(|value| value >> 4)).or_default();
                    (0..3).for_each(|channel| sum[channel] += f32::from(colour[channel]));
                    *count += 1.0;
                }
            }
        }
        let [edge, top, inner, flat] = sums.map(|sums| {
            sums.into_values().map(|(sum, count)| (sum.map(|sum| sum / count), count)).collect()
        });
        Self { edge, top, inner, flat }
    }

    /// The least blended that shows enough of the plot.
    fn purest(&self) -> &Palette {
        let [edge, inner, flat] = [&self.edge, &self.inner, &self.flat].map(pixels);
        if flat > 32.0 && flat > (edge + inner) / 5.0 {
            &self.flat
        } else if inner > 32.0 {
            &self.inner
        } else {
            &self.edge
        }
    }
}

fn pixels(palette: &Palette) -> f32 {
    palette.iter().map(|(_, count)| count).sum()
}

/// The mean of `measure`, in which rare colours count for more than their pixels.
fn mean(palette: &Palette, measure: impl Fn(Point) -> f32) -> f32 {
    let weighted = palette.iter().map(|&(colour, count)| measure(colour) * count.sqrt());
    weighted.sum::<f32>() / palette.iter().map(|(_, count)| count.sqrt()).sum::<f32>().max(1.0)
}

/// [`STEPS`] colours, from the lowest count.
struct Path(Vec<Point>);

impl Path {
    /// Evenly spaced in `corners`, or in colour if `by_length`.
    fn through(corners: &[Point], by_length: bool) -> Self {
        let mut places = vec![0.0];
        for pair in corners.windows(2) {
            let step = if by_length { apart(pair[0], pair[1]).max(1.0) } else { 1.0 };
            places.push(places[places.len() - 1] + step);
        }
        let colour = |step: usize| {
            let place = places[places.len() - 1] * step as f32 / (STEPS - 1) as f32;
            let next = places.partition_point(|&corner| corner < place).clamp(1, corners.len() - 1);
            let part = (place - places[next - 1]) / (places[next] - places[next - 1]);
            let (from, to) = (corners[next - 1], corners[next]);
            [0, 1, 2].map(|channel| from[channel] + part * (to[channel] - from[channel]))
        };
        Self((0..STEPS).map(colour).collect())
    }

    fn miss(&self, colour: Point) -> f32 {
        self.0
            .iter()
            .map(|&step| dot(minus(step, colour), minus(step, colour)))
            .fold(f32::MAX, f32::min)
            .sqrt()
    }

    /// A colour's place on the path from 0 to 1, and how much of its pixel it covers.
    fn locate(&self, colour: Point, background: Point) -> (f32, f32) {
        /// A blend with the background must fit this much better than a pure colour.
        const DOUBT: f32 = 14.0 * 14.0;
        let own = minus(colour, background);
        let mut best = (f32::MAX, 0, 1.0);
        for (at, &step) in self.0.iter().enumerate() {
            let pure = minus(step, background);
            let cover = (dot(own, pure) / dot(pure, pure).max(1.0)).clamp(0.0, 1.0);
            for (cover, doubt) in [(1.0, 0.0), (cover, DOUBT + at as f32)] {
                let off = minus(own, pure.map(|value| value * cover));
                if dot(off, off) + doubt < best.0 {
                    best = (dot(off, off) + doubt, at, cover);
                }
            }
        }
        (best.1 as f32 / (STEPS - 1) as f32, best.2)
    }

    /// Low counts lie along the top of a cluster. Against the `usual` way, that must be clear.
    fn rising(mut self, palettes: &Palettes, background: Point, usual: bool) -> Self {
        let place = |palette: &Palette| {
            let located =
                palette.iter().map(|&(colour, count)| (self.locate(colour, background), count));
            let pure = located.filter(|((_, cover), _)| *cover > 0.7);
            let (sum, all) = pure.fold((0.0, 0.0), |(sum, all), ((place, _), count)| {
                (sum + place * count, all + count)
            });
            sum / f32::max(all, 1.0)
        };
        let fades_in = apart(self.0[0], background) < 32.0;
        if !fades_in
            && place(&palettes.top) - place(palettes.purest()) > if usual { 0.25 } else { 0.0 }
        {
            self.0.reverse();
        }
        self
    }
}

/// The longest chain of neighbouring colours, from the background if that is one of them.
fn traced(palette: &Palette, background: Point) -> Option<Path> {
    let all = pixels(palette);
    let mut common: Vec<_> = palette.iter().filter(|(_, count)| *count >= all / 2000.0).collect();
    common.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut nodes = Vec::new();
    let fades_in = common.iter().any(|(colour, _)| apart(*colour, background) < 32.0);
    nodes.extend(fades_in.then_some(background));
    for &&(colour, _) in &common {
        if nodes.len() < 96 && nodes.iter().all(|&node| apart(node, colour) > 20.0) {
            nodes.push(colour);
        }
    }
    // A minimum spanning tree, and in it the way to the node that is farthest from `root`.
    let longest = |root: usize| {
        let mut tree = vec![(root, vec![root], 0.0)];
        while tree.len() < nodes.len() {
            let outside =
                (0..nodes.len()).filter(|node| tree.iter().all(|inside| inside.0 != *node));
            let links = outside.flat_map(|node| tree.iter().map(move |inside| (node, inside)));
            let gap =
                |(node, inside): &(usize, &(usize, _, _))| apart(nodes[*node], nodes[inside.0]);
            let link @ (node, (_, way, length)) = links.min_by(|a, b| gap(a).total_cmp(&gap(b)))?;
            tree.push((node, [&way[..], &[node]].concat(), length + gap(&link)));
        }
        tree.into_iter().max_by(|a, b| f32::total_cmp(&a.2, &b.2)).map(|(_, way, _)| way)
    };
    let way = longest(0).filter(|way| way.len() > 1)?;
    let way = if fades_in { way } else { longest(way[way.len() - 1])? };
    Some(Path::through(&way.into_iter().map(|node| nodes[node]).collect::<Vec<_>>(), true))
}

/// The plot's colour map and its name; none if it is drawn in stronger and weaker shades of one
/// colour.
fn colour_map(
    palettes: &Palettes,
    background: Point,
    bar: Option<&[Colour]>,
    noise: u8,
) -> Option<(&'static str, Path)> {
    let palette = palettes.purest();
    let near = 20.0 + 2.0 * f32::from(noise);
    let fits = |path: &Path| mean(palette, |colour| f32::from(path.miss(colour) < near));
    let of = |colours: &[Colour]| {
        Path::through(&colours.iter().copied().map(point).collect::<Vec<_>>(), false)
    };
    if let Some(bar) = bar.map(of).filter(|bar| fits(bar) > 0.4) {
        return Some(("that of the colour bar", bar));
    }
    let strongest = palette
        .iter()
        .chain(&palettes.top)
        .map(|&(colour, _)| colour)
        .max_by(|a, b| apart(*a, background).total_cmp(&apart(*b, background)))?;
    let shades = Path::through(&[background, strongest], false);
    let is_shade = |palette| {
        mean(palette, |colour| f32::from(shades.miss(colour) >= near))
            < if noise > 0 { 0.15 } else { 0.05 }
    };
    if is_shade(palette) && is_shade(&palettes.top) {
        return None;
    }
    let sampled = |map: ColourMap| {
        (0..STEPS).map(|step| map.colour(step as f64 / (STEPS - 1) as f64)).collect::<Vec<_>>()
    };
    let known = KNOWN
        .iter()
        .map(|&(name, map)| (name, of(&sampled(map))))
        .chain([("rainbow", of(&RAINBOW))]);
    let miss = |path: &Path| mean(palette, |colour| path.miss(colour));
    let (name, nearest) = known.min_by(|a, b| miss(&a.1).total_cmp(&miss(&b.1)))?;
    // Blurred colours lie off every path, so a traced one must do clearly better.
    let own = traced(palette, background).filter(|own| {
        fits(&nearest) < 0.75
            && fits(own) > fits(&nearest) + 0.1
            && miss(own) < 0.6 * miss(&nearest)
    });
    match own {
        Some(mut own) => {
            // Where a map has both, blue is low and red is high.
            let [from, to] = [own.0[0], own.0[STEPS - 1]].map(|[red, _, blue]| red - blue);
            if from - to > 255.0 {
                own.0.reverse();
            }
            Some((
                "traced from its colours",
                own.rising(palettes, background, (from - to).abs() > 255.0),
            ))
        }
        None => (fits(&nearest) > 0.15).then(|| (name, nearest.rising(palettes, background, true))),
    }
}

/// The ink of each pixel whose `contrast` is not 0, and the colour map's name if there is one.
pub fn ink(
    raster: &Raster,
    contrast: Plane<u8>,
    background: Colour,
    bar: Option<&[Colour]>,
    noise: u8,
    has_traces: bool,
) -> (Plane<u8>, Option<&'static str>) {
    let background = point(background);
    let Some((name, path)) = colour_map(&Palettes::of(raster, &contrast), background, bar, noise)
    else {
        return (contrast, None);
    };
    let lowest = if apart(path.0[0], background) < 32.0 { 0.0 } else { LOWEST_INK };
    // JPEG makes very many colours, whose lowest bits mean nothing.
    let dropped = if noise > 0 { 3 } else { 2 };
    let (mut known, mut ink) = (vec![None; 1 << 18], contrast);
    for (ink, colour) in ink.values.iter_mut().zip(&raster.values).filter(|(ink, _)| **ink > 0) {
        let index =
            colour.iter().fold(0, |index, value| index << 6 | usize::from(value >> dropped));
        *ink = *known[index].get_or_insert_with(|| match path.locate(point(*colour), background) {
            // Even one pulse would be drawn more strongly.
            (_, ..0.3) if has_traces && lowest > 0.0 => 0,
            (place, cover) => ((cover * (lowest + (255.0 - lowest) * place)).round() as u8).max(1),
        });
    }
    (ink, Some(name))
}
