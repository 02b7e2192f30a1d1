//! Bands of one sample's rows: the blocks of depthwise layers.

use std::ops::Range;

use super::load::Load;
use super::step::BLOCK_FLOATS;
use crate::kernels::cpu::floats::with_scratch;
use crate::kernels::graph::Shape;

/// Some rows of one sample of a map of this shape.
pub struct Band<'a> {
    pub values: &'a [f32],
    pub rows: Range<usize>,
    pub shape: Shape,
}

impl Band<'_> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> Option<&[f32]> {
        let line = self.shape.width * self.shape.channels;
        self.rows.contains(&row).then(|| &self.values[(row - self.rows.start) * line..][..line])
    }
}

pub fn with_band<T>(
    load: Load,
    shape: Shape,
    sample: usize,
    rows: Range<usize>,
    work: impl FnOnce(&Band) -> T,
) -> T {
    with_scratch([rows.len() * shape.width * shape.channels], |[scratch]| {
        let values = load.block((sample * shape.height + rows.start) * shape.width, scratch);
        work(&Band { values, rows, shape })
    })
}

/// The (sample, rows) of each band of a tensor. `line` is the floats that one row involves. A
/// sample with rows enough has a `multiple` of bands.
pub fn bands(
    samples: usize,
    height: usize,
    line: usize,
    multiple: usize,
) -> Vec<(usize, Range<usize>)> {
    let count = height.div_ceil((BLOCK_FLOATS / line.max(1)).max(8)).next_multiple_of(multiple);
    let rows = height.div_ceil(count).max(2);
    let of_sample = move |sample| {
        (0..height).step_by(rows).map(move |top| (sample, top..height.min(top + rows)))
    };
    (0..samples).flat_map(of_sample).collect()
}

/// Pairs each band with its part of `output`, rows of `line` floats.
pub fn cut(
    bands: Vec<(usize, Range<usize>)>,
    mut output: &mut [f32],
    line: usize,
) -> Vec<(usize, Range<usize>, &mut [f32])> {
    let part = |(sample, rows): (usize, Range<usize>)| {
        let part = output.split_off_mut(..rows.len() * line).expect("the bands fit");
        (sample, rows, part)
    };
    bands.into_iter().map(part).collect()
}
