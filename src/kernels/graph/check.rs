//! Checks a graph before any executor runs it. The shaders are compiled without bounds checks, and
//! take every size from the graph.

use super::adam::AdamStep;
use super::augment::AugmentParams;
use super::definition::Graph;
use super::executor::DeviceError;
use super::op::{Op, Window};
use super::options::{Activation, Affine, Gradient, Norm, Store, View};
use super::tensor::{Param, ParamBuffer, Shape, Tensor};

/// Shaders index with i32.
const MOST_WORDS: usize = 1 << 30;

impl Shape {
    /// Whether no side is 0, and a shader can index a sample.
    pub fn is_valid(&self) -> bool {
        let words =
            self.height.checked_mul(self.width).and_then(|it| it.checked_mul(self.channels));
        words.is_some_and(|words| (1..MOST_WORDS).contains(&words))
    }
}

impl Graph {
    /// Whether every op's tensors have the shapes that it needs, and its parameters lie within
    /// their buffers.
    pub fn check(&self) -> Result<(), DeviceError> {
        let known = |tensor: &Tensor| self.shapes.get(tensor.0).is_some_and(Shape::is_valid);
        let cause = if !self
            .ops
            .iter()
            .flat_map(Op::tensors)
            .chain(self.ports.clone())
            .all(|it| known(&it))
        {
            "a tensor is empty, has 2^30 values or more, or belongs to another graph".into()
        } else if let Some(index) = self.ops.iter().position(|op| !self.fits(op)) {
            let name = self.kernel(index..index + 1);
            format!(
                "op {index} ({name} {}) does not take these shapes or parameters",
                self.layer(index)
            )
        } else if let Some(index) = self.undifferentiable {
            format!("op {index} ({}) has no gradient in this place", self.kernel(index..index + 1))
        } else {
            return Ok(());
        };
        Err(DeviceError::InvalidGraph(cause))
    }

    fn fits(&self, op: &Op) -> bool {
        let shape = |tensor| self.shape(tensor);
        let vector_of = |vector, map| shape(vector) == Shape::vector(shape(map).channels);
        let whole = |buffer: ParamBuffer, len| {
            self.param_buffers.get(buffer.0) == Some(&len) && len % 4 == 0
        };
        let len_of = |buffer: ParamBuffer| self.param_buffers.get(buffer.0).copied().unwrap_or(0);
        let own = match *op {
            Op::Pointwise { input, weights, store } => {
                self.view_fits(input) && self.matmul_fits(input.tensor, store.output, weights, 0)
            }
            Op::PointwiseInputGradient { gradient, weights, store } => {
                self.gradient_fits(gradient)
                    && self.matmul_fits(store.output, gradient.tensor, weights, 0)
            }
            Op::PointwiseWeightGradient { input, gradient, output, bias } => {
                self.view_fits(input)
                    && self.gradient_fits(gradient)
                    && self.matmul_fits(input.tensor, gradient.tensor, output, bias.into())
            }
            Op::Depthwise { input, weights, window, store } => {
                self.window_fits(input, store.output, weights, window)
            }
            Op::DepthwiseGradients { input, gradient, weights, window, output, store } => {
                self.gradient_fits(gradient)
                    && [weights, output]
                        .iter()
                        .all(|&it| self.window_fits(input, gradient.tensor, it, window))
                    && store.is_none_or(|it| {
                        shape(it.output) == shape(input.tensor)
                            && it.through.is_none_or(|view| view == input)
                            && matches!(
                                it,
                                Store {
                                    affine: Affine::None,
                                    activation: Activation::Identity,
                                    statistics: None,
                                    ..
                                }
                            )
                    })
            }
            Op::Map { input, spread, dropout, store } => {
                input.is_none_or(|it| self.view_fits(it) && shape(it.tensor) == shape(store.output))
                    && spread.is_none_or(|it| vector_of(it, store.output))
                    && dropout.is_none_or(|it| {
                        shape(it.seeds).words() == 1 && (0.0..1.0).contains(&it.rate)
                    })
            }
            Op::Pool { input, output } => {
                self.view_fits(input) && input.gate.is_none() && vector_of(output, input.tensor)
            }
            Op::GateGradient { input, gradient, output } => {
                self.view_fits(input)
                    && input.gate.is_some()
                    && shape(gradient) == shape(input.tensor)
                    && vector_of(output, gradient)
            }
            Op::Rowwise { input, other, len, output, losses, .. } => {
                self.view_fits(input.into())
                    && (1..=shape(input).words()).contains(&len)
                    && other.into_iter().chain([output]).all(|it| shape(it) == shape(input))
                    && losses.is_none_or(|it| shape(it).words() == 4)
            }
            Op::Accumulate { input, total } => {
                self.view_fits(input.into())
                    && shape(input).pixels() == 1
                    && self.holds(total, shape(input).words())
            }
            Op::Adam { weights, trained, moments, target, step } => {
                let mut all = moments.into_iter().chain(target).chain([weights]);
                all.all(|it| whole(it, len_of(weights)))
                    && self.gradients.is_some_and(|it| whole(it, len_of(weights)))
                    && self.holds(weights.at(0), trained)
                    && len_of(step) >= AdamStep::WORDS
            }
            Op::Mix { global, update, alpha } => whole(update, len_of(global)) && len_of(alpha) > 0,
            Op::ControlVariates(it) => {
                let mut own = it.moments.into_iter().chain([it.weights, it.correction]);
                own.all(|each| whole(each, len_of(it.weights)))
                    && whole(it.global, 2 * len_of(it.weights))
            }
            Op::AugmentSequence { levels, draws, output } => {
                shape(draws).words() == AugmentParams::WORDS
                    && shape(output).channels == 1
                    && 4 * shape(levels).words() >= shape(output).words()
            }
            Op::AugmentPattern { pattern, draws, background, output } => {
                shape(draws).words() == AugmentParams::WORDS
                    && shape(output).channels == 1
                    && background.into_iter().chain([pattern]).all(|it| shape(it) == shape(output))
            }
        };
        own && op.store().is_none_or(|store| self.store_fits(store, op.weights()))
    }

    fn holds(&self, at: Param, len: usize) -> bool {
        let room =
            self.param_buffers.get(at.param_buffer.0).and_then(|all| all.checked_sub(at.offset));
        at.offset.is_multiple_of(4) && room.is_some_and(|room| room >= len)
    }

    fn norm_fits(&self, norm: Norm, channels: usize) -> bool {
        [norm.affine, norm.running]
            .iter()
            .all(|&at| self.holds(norm.param_buffer.at(at), 2 * channels))
    }

    fn view_fits(&self, View { tensor, norm, gate, .. }: View) -> bool {
        let channels = self.shape(tensor).channels;
        channels.is_multiple_of(4)
            && norm.is_none_or(|norm| self.norm_fits(norm, channels))
            && gate.is_none_or(|gate| self.shape(gate) == Shape::vector(channels))
    }

    fn gradient_fits(&self, Gradient { tensor, normed }: Gradient) -> bool {
        self.view_fits(tensor.into())
            && normed.is_none_or(|it| self.shape(it) == self.shape(tensor))
    }

    fn store_fits(&self, store: Store, weights: Option<Param>) -> bool {
        let shape = self.shape(store.output);
        let beside_weights = |buffer| weights.is_none_or(|it| it.param_buffer == buffer);
        let affine = match store.affine {
            Affine::None => true,
            Affine::Bias(bias) => {
                beside_weights(bias.param_buffer) && self.holds(bias, shape.channels)
            }
            Affine::Folded(norm) => {
                beside_weights(norm.param_buffer) && self.norm_fits(norm, shape.channels)
            }
        };
        let gradient_of_norm = |norm: Norm| {
            self.gradients.is_some_and(|it| self.holds(it.at(norm.affine), 2 * shape.channels))
        };
        affine
            && self.view_fits(View { norm: store.statistics, ..store.output.into() })
            && store.add.is_none_or(|it| self.shape(it) == shape)
            && store.through.is_none_or(|it| {
                self.view_fits(it)
                    && self.shape(it.tensor) == shape
                    && it.norm.is_none_or(gradient_of_norm)
            })
    }

    fn matmul_fits(&self, input: Tensor, output: Tensor, weights: Param, bias_rows: usize) -> bool {
        let (from, to) = (self.shape(input), self.shape(output));
        from.pixels() == to.pixels()
            && self.holds(weights, (from.channels + bias_rows) * to.channels)
    }

    fn window_fits(&self, input: View, output: Tensor, weights: Param, window: Window) -> bool {
        let (from, to) = (self.shape(input.tensor), self.shape(output));
        let is_stem =
            from.channels == 1 && input.is_plain() && [window.size, window.stride] == [3, 2];
        matches!(window, Window { size: 3 | 5, stride: 1 | 2 })
            && (is_stem
                || from.channels == to.channels && input.gate.is_none() && self.view_fits(input))
            && [from.height, from.width].map(|side| side.div_ceil(window.stride))
                == [to.height, to.width]
            && self.holds(weights, window.size.pow(2) * to.channels)
    }
}
