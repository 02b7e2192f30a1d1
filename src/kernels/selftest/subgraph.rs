//! Cuts a few ops out of a real graph, as a case of their own.

use std::collections::HashMap;
use std::ops::Range;

use super::case::Case;
use super::table;
use crate::kernels::graph::*;

impl Case {
    /// `ops` with the same shapes and options, on seeded contents. Equal layers give equal graphs.
    pub fn subgraph(graph: &Graph, ops: Range<usize>, samples: usize) -> Self {
        let mut case = match graph.ops[ops.start] {
            Op::Adam { weights, target, .. } => {
                table::adam(graph.param_buffers[weights.0], target.is_some())
            }
            Op::Mix { global, .. } => Case::mix(graph.param_buffers[global.0]),
            Op::ControlVariates(it) => table::control_variates(graph.param_buffers[it.weights.0]),
            Op::AugmentSequence { output, .. } => {
                table::augment_sequence(graph.shape(output), samples)
            }
            Op::AugmentPattern { background, output, .. } => {
                table::augment_pattern(graph.shape(output), background.is_some(), samples)
            }
            _ => Copier::new(graph, samples).cut(ops.clone()),
        };
        case.name = format!("{} {}", graph.kernel(ops.clone()), graph.shapes_of(ops));
        case
    }
}

/// The copies of the original's tensors, and of the norms of those that have one.
struct Copier<'a> {
    original: &'a Graph,
    case: Case,
    tensors: HashMap<Tensor, Tensor>,
    norms: HashMap<Tensor, Norm>,

    gradients: HashMap<Tensor, Gradient>,
}

/// The parameter buffer after the weights.
const GRADIENTS: ParamBuffer = ParamBuffer(1);

impl<'a> Copier<'a> {
    fn new(original: &'a Graph, samples: usize) -> Self {
        let mut case = Case::new("subgraph", samples);
        case.graph.frozen_norms = original.frozen_norms;
        case.graph.gradients = Some(case.param_buffer(Vec::new()));
        let (tensors, norms, gradients) = Default::default();
        Self { original, case, tensors, norms, gradients }
    }

    fn cut(mut self, ops: Range<usize>) -> Case {
        let copies: Vec<_> = self.original.ops[ops.clone()].iter().map(|op| self.op(op)).collect();
        let Self { original, mut case, tensors, .. } = self;
        case.prologue = case.graph.ops.len();
        case.graph.ops.extend(copies);
        let inner = original.ops[ops.start..ops.end - 1].iter().filter_map(Op::output);
        case.hidden = inner.filter(|&it| original.is_private(it)).map(|it| tensors[&it]).collect();
        case.graph.param_buffers[GRADIENTS.0] = case.graph.param_buffers[Case::WEIGHTS.0];
        case.param_buffers[GRADIENTS.0] = vec![f32::NAN; case.graph.param_buffers[GRADIENTS.0]];
        case
    }

    fn input(&mut self, tensor: Tensor) -> Tensor {
        let shape = self.original.shape(tensor);
        *self.tensors.entry(tensor).or_insert_with(|| self.case.input(shape))
    }

    fn output(&mut self, tensor: Tensor) -> Tensor {
        let shape = self.original.shape(tensor);
        *self.tensors.entry(tensor).or_insert_with(|| self.case.graph.tensor(shape))
    }

    /// Copies random values through `store`, which leaves a norm's coefficients as a layer would.
    fn prologue(&mut self, store: Store) {
        let input = Some(self.case.input(self.case.graph.shape(store.output)).into());
        self.case.graph.ops.push(Op::Map { input, spread: None, dropout: None, store });
    }

    fn normed(&mut self, tensor: Tensor) -> View {
        let copy = self.output(tensor);
        if !self.norms.contains_key(&tensor) {
            let norm = self.case.norm(self.original.shape(tensor).channels);
            self.norms.insert(tensor, norm);
            self.prologue(Store { statistics: Some(norm), ..copy.into() });
        }
        View { norm: Some(self.norms[&tensor]), ..copy.into() }
    }

    fn view(&mut self, view: View) -> View {
        let ungated = match view.norm {
            Some(_) => self.normed(view.tensor),
            None => self.input(view.tensor).into(),
        };
        View {
            activation: view.activation,
            gate: view.gate.map(|gate| self.input(gate)),
            ..ungated
        }
    }

    fn gradient(&mut self, Gradient { tensor, normed }: Gradient) -> Gradient {
        let Some(normed) = normed else { return Gradient { tensor: self.input(tensor), normed } };
        if !self.gradients.contains_key(&tensor) {
            let (through, copy) = (self.normed(normed), self.output(tensor));
            self.prologue(Store { through: Some(through), ..copy.into() });
            self.gradients.insert(tensor, Gradient { tensor: copy, normed: Some(through.tensor) });
        }
        self.gradients[&tensor]
    }

    fn store(&mut self, store: Store) -> Store {
        let channels = self.original.shape(store.output).channels;
        Store {
            affine: match store.affine {
                Affine::None => Affine::None,
                Affine::Bias(_) => Affine::Bias(self.weights(1, channels)),
                Affine::Folded(_) => Affine::Folded(self.case.norm(channels)),
            },
            activation: store.activation,
            add: store.add.map(|addend| self.input(addend)),
            statistics: store.statistics.map(|_| self.case.norm(channels)),
            through: store.through.map(|view| self.view(view)),
            output: self.output(store.output),
        }
    }

    /// For sums of `fan` terms, with room for a bias's gradient.
    fn weights(&mut self, fan: usize, channels: usize) -> Param {
        let bound = 2.0 / (fan as f32).sqrt();
        let values = self.case.uniform((fan + 1) * channels, -bound, bound);
        Case::WEIGHTS.at(self.case.parameter(&values))
    }

    fn op(&mut self, op: &Op) -> Op {
        let original = self.original;
        let channels = |tensor: Tensor| original.shape(tensor).channels;
        match *op {
            Op::Pointwise { input, store, .. } => Op::Pointwise {
                weights: self.weights(channels(input.tensor), channels(store.output)),
                input: self.view(input),
                store: self.store(store),
            },
            Op::PointwiseInputGradient { gradient, store, .. } => Op::PointwiseInputGradient {
                weights: self.weights(channels(gradient.tensor), channels(store.output)),
                gradient: self.gradient(gradient),
                store: self.store(store),
            },
            Op::PointwiseWeightGradient { input, gradient, bias, .. } => {
                let place = self.weights(channels(input.tensor), channels(gradient.tensor));
                let (input, gradient) = (self.view(input), self.gradient(gradient));
                Op::PointwiseWeightGradient {
                    input,
                    gradient,
                    output: GRADIENTS.at(place.offset),
                    bias,
                }
            }
            Op::Depthwise { input, window, store, .. } => Op::Depthwise {
                weights: self.weights(window.size.pow(2), channels(store.output)),
                input: self.view(input),
                window,
                store: self.store(store),
            },
            Op::DepthwiseGradients { input, gradient, window, store, .. } => {
                let weights = self.weights(window.size.pow(2), channels(gradient.tensor));
                let (input, gradient) = (self.view(input), self.gradient(gradient));
                let (output, store) =
                    (GRADIENTS.at(weights.offset), store.map(|it| self.store(it)));
                Op::DepthwiseGradients { input, gradient, weights, window, output, store }
            }
            Op::Map { input, spread, dropout, store } => Op::Map {
                input: input.map(|view| self.view(view)),
                spread: spread.map(|spread| self.input(spread)),
                dropout: dropout.map(|it| Dropout { seeds: self.input(it.seeds), ..it }),
                store: self.store(store),
            },
            Op::Pool { input, output } => {
                Op::Pool { input: self.view(input), output: self.output(output) }
            }
            Op::GateGradient { input, gradient, output } => Op::GateGradient {
                input: self.view(input),
                gradient: self.input(gradient),
                output: self.output(output),
            },
            Op::Rowwise { kernel, input, other, len, output, losses } => {
                let (input, other) = (self.input(input), other.map(|it| self.input(it)));
                let (losses, output) = (losses.map(|it| self.output(it)), self.output(output));
                Op::Rowwise { kernel, input, other, len, output, losses }
            }
            Op::Accumulate { input, .. } => {
                Op::Accumulate { total: self.weights(1, channels(input)), input: self.input(input) }
            }
            _ => unreachable!("the table has a case for every other op"),
        }
    }
}
