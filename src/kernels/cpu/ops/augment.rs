//! The augmentations; `shaders/augment.wgsl` explains them.

use super::random::{normal_at, uniform_at};
use super::step::Step;
use crate::kernels::cpu::pattern::{row_edge, row_of, shade};
use crate::kernels::graph::{AugmentParams, PATTERN_CYCLES, Shape, Tensor};

impl Step<'_> {
    fn draw(&self, draws: Tensor, sample: usize) -> AugmentParams {
        bytemuck::cast_slice(self.sample(draws, sample))[0]
    }

    pub(super) fn augment_sequence(&mut self, levels: Tensor, draws: Tensor, output: Tensor) {
        let Shape { height, width, .. } = self.shape(output);
        self.per_sample(output, |step, n, output| {
            let (draw, levels) =
                (step.draw(draws, n), bytemuck::cast_slice::<_, u8>(step.sample(levels, n)));
            let [start, len] = [draw.crop_start, draw.crop_share]
                .map(|share| (share * height as f32 + 0.5) as usize);
            for (row, (line, levels)) in
                output.chunks_mut(width).zip(levels.chunks(width)).enumerate()
            {
                if (start..start + len).contains(&row) {
                    line.fill(0.0);
                    continue;
                }
                line.iter_mut()
                    .zip(levels)
                    .for_each(|(value, &level)| *value = f32::from(level) / 255.0);
                line.rotate_right(draw.shift as usize);
                if draw.noise > 0.0 {
                    for (cell, value) in (row * width..).zip(line.iter_mut()) {
                        *value += draw.noise
                            * (1.0 + *value * *value).sqrt()
                            * normal_at(draw.seed, cell);
                    }
                }
                line.iter_mut().for_each(|value| *value = (*value * draw.scale).min(1.0));
            }
        });
    }

    pub(super) fn augment_pattern(
        &mut self,
        pattern: Tensor,
        draws: Tensor,
        background: Option<Tensor>,
        output: Tensor,
    ) {
        let Shape { height, width, .. } = self.shape(output);
        let full = (1.0 + PATTERN_CYCLES).ln();
        let pulses_of = |shaded: f32| if shaded == 0.0 { 0.0 } else { (shaded * full).exp() - 1.0 };
        self.per_sample(output, |step, n, output| {
            let draw = step.draw(draws, n);
            output.fill(0.0);
            for (row, line) in step.sample(pattern, n).chunks(width).enumerate() {
                let (low, high) = (row_edge(row, height), row_edge(row + 1, height));
                let (first, last) = (
                    row_of((low - draw.noise) * draw.scale, height),
                    row_of((high + draw.noise) * draw.scale, height),
                );
                // For each edge of the rows that these pulses reach, the shares of the raised and
                // of the lowered ones that stay below it.
                let below = |edge: usize| {
                    let amplitude = row_edge(edge, height) / draw.scale;
                    let amplitude = if edge == height { amplitude.max(1.0) } else { amplitude };
                    [-draw.noise, draw.noise]
                        .map(|by| ((amplitude + by - low) / (high - low)).clamp(0.0, 1.0))
                };
                let edges: Vec<_> = (first..=last + 1).map(below).collect();
                for (column, &shaded) in
                    line.iter().enumerate().filter(|(_, shaded)| **shaded != 0.0)
                {
                    let [thinning, halving, offset] = [0, 1, 2].map(|k| {
                        0.01 + 0.98 * uniform_at(draw.seed, 3 * (row * width + column) + k)
                    });
                    let found = pulses_of(shaded);
                    let whole = ((found + 0.45) as i32).max(1) as f32;
                    let kept = (whole * (1.0 - draw.crop_share) + thinning) as i32;
                    let raised = (0.5 * kept as f32 + halving) as i32;
                    let under = |[up, down]: [f32; 2]| {
                        (raised as f32 * up + offset) as i32
                            + ((kept - raised) as f32 * down + (1.0 - offset)) as i32
                    };
                    let column = if draw.mirror == 1 { width - 1 - column } else { column };
                    let column = (column + draw.shift as usize) % width;
                    for (to, pair) in (first..).zip(edges.windows(2)) {
                        output[to * width + column] +=
                            found * (under(pair[1]) - under(pair[0])) as f32 / whole;
                    }
                }
            }
            let (cut, kept) = output.split_at_mut(height.min(draw.lowest_row as usize) * width);
            cut.fill(0.0);
            kept.iter_mut().for_each(|pulses| *pulses *= draw.weight);
            let under = background.iter().flat_map(|&background| step.sample(background, n));
            output.iter_mut().zip(under).for_each(|(pulses, &more)| *pulses += pulses_of(more));
            shade(output);
        });
    }
}
