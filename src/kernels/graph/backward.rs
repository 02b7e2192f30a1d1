//! Appends the gradients of a graph's loss.
//!
//! The ops are walked in reverse. A value has at most two consumers, a later one (a residual or
//! a gated projection) and an earlier one. The later one leaves its share, and the earlier one adds
//! it and takes the sum back through the value's activation and norm, all in its own store.

use std::collections::{HashMap, HashSet};

use super::*;

impl Graph {
    /// Differentiates the loss by every parameter in `weights`. Returns the parameter buffer of gradients.
    pub fn backward(&mut self, weights: ParamBuffer) -> ParamBuffer {
        let gradients = self.param_buffer(self.param_buffers[weights.0]);
        self.gradients = Some(gradients);
        let trained = self.names.iter().filter(|(param, _)| param.param_buffer == weights);
        let names: Vec<_> =
            trained.map(|(param, name)| (gradients.at(param.offset), name.clone())).collect();
        self.names.extend(names);
        let forward = self.ops.clone();
        let mut tape = Tape {
            graph: self,
            gradients,
            learning: HashSet::new(),
            sources: HashMap::new(),
            shares: HashMap::new(),
            complete: HashMap::new(),
            fused: HashSet::new(),
        };
        forward.iter().for_each(|op| tape.trace(op, weights));
        forward.iter().rev().for_each(|op| tape.reverse(op));
        gradients
    }
}

struct Tape<'a> {
    graph: &'a mut Graph,
    gradients: ParamBuffer,
    /// Tensors that depend on a trained parameter.
    learning: HashSet<Tensor>,
    /// For a stored view, the view, where a consumer's store can go straight through it.
    sources: HashMap<Tensor, View>,
    /// Later consumers' shares of a value's gradient.
    shares: HashMap<Tensor, View>,
    /// Whole gradients, back through the activation but not the norm.
    complete: HashMap<Tensor, Gradient>,
    /// Stored views whose gradient is already through their source.
    fused: HashSet<Tensor>,
}

impl Tape<'_> {
    fn trace(&mut self, op: &Op, trained: ParamBuffer) {
        let (input, output, learns) = match *op {
            Op::Pointwise { input, weights, store }
            | Op::Depthwise { input, weights, store, .. } => {
                (input.tensor, store.output, weights.param_buffer == trained)
            }
            Op::Map { input: Some(input), dropout, store, .. } => {
                if dropout.is_none() && input.activation == Activation::Identity {
                    self.sources.insert(store.output, input);
                }
                (input.tensor, store.output, false)
            }
            Op::Pool { input, output } => (input.tensor, output, false),
            Op::Normalize { input, output } => (input, output, false),
            _ => return,
        };
        if learns || self.learning.contains(&input) {
            self.learning.insert(output);
        }
    }

    /// The store for the gradient of an ungated `view`, by its earliest consumer.
    fn last_store(&mut self, view: View) -> Store {
        let add = self.shares.remove(&view.tensor).map(|share| {
            assert!(share.is_plain(), "a gated value's other consumer is a pool");
            share.tensor
        });
        let output = self.graph.like(view.tensor);
        let normed = view.norm.map(|_| view.tensor);
        self.complete.insert(view.tensor, Gradient { tensor: output, normed });
        Store { add, through: (!view.is_plain()).then_some(view), ..output.into() }
    }

    fn complete_plain(&mut self, tensor: Tensor, gradient: Tensor) {
        self.complete.insert(tensor, Gradient { tensor: gradient, normed: None });
    }

    fn reverse(&mut self, op: &Op) {
        let result = match *op {
            Op::CrossEntropy { logits: input, gradient, .. }
            | Op::CrossedMse { online: input, gradient, .. } => {
                return self.complete_plain(input, gradient);
            }
            Op::Pointwise { store, .. } | Op::Depthwise { store, .. } | Op::Map { store, .. } => {
                store.output
            }
            Op::Pool { output, .. } | Op::Normalize { output, .. } => output,
            _ => return,
        };
        // A stored view that only a residual reads has just that share.
        let share =
            self.shares.remove(&result).map(|v| Gradient { tensor: v.tensor, normed: None });
        let Some(gradient) = self.complete.remove(&result).or(share) else { return };
        if !self.learning.contains(&result) {
            return;
        }
        match *op {
            Op::Pointwise { input, weights, store } => {
                let output = self.gradients.at(weights.offset);
                let bias = matches!(store.affine, Affine::Bias(_));
                self.graph.ops.push(Op::PointwiseWeightGradient { input, gradient, output, bias });
                if self.learning.contains(&input.tensor) {
                    self.pointwise_input(input, weights, gradient);
                }
            }
            Op::Depthwise { input, weights, window, .. } => {
                let store = self.learning.contains(&input.tensor).then(|| self.last_store(input));
                let output = self.gradients.at(weights.offset);
                let op = Op::DepthwiseGradients { input, gradient, weights, window, output, store };
                self.graph.ops.push(op);
            }
            Op::Map { input: Some(input), dropout, store, .. } => {
                self.map(input, dropout, store, gradient.tensor);
            }
            Op::Pool { input, .. } => {
                let (gated, spread) = (self.shares.remove(&input.tensor), Some(gradient.tensor));
                let store = self.last_store(input);
                self.graph.ops.push(Op::Map { input: gated, spread, dropout: None, store });
            }
            Op::Normalize { input, .. } => {
                let output = self.graph.like(input);
                self.graph.ops.push(Op::NormalizeGradient {
                    input,
                    gradient: gradient.tensor,
                    output,
                });
                self.complete_plain(input, output);
            }
            _ => {}
        }
    }

    fn pointwise_input(&mut self, input: View, weights: Param, gradient: Gradient) {
        let Some(gate) = input.gate else {
            let mut store = self.last_store(input);
            if let Some(&source) = self.sources.get(&input.tensor) {
                store.through = Some(source);
                self.fused.insert(input.tensor);
            }
            return self.graph.ops.push(Op::PointwiseInputGradient { gradient, weights, store });
        };
        let (share, output) = (self.graph.like(input.tensor), self.graph.like(gate));
        self.graph.ops.extend([
            Op::PointwiseInputGradient { gradient, weights, store: share.into() },
            Op::GateGradient { input, gradient: share, output },
        ]);
        self.complete_plain(gate, output);
        self.shares.insert(input.tensor, View { gate: Some(gate), ..share.into() });
    }

    fn map(&mut self, input: View, dropout: Option<Dropout>, forward: Store, gradient: Tensor) {
        if let Some(residual) = forward.add {
            self.shares.insert(residual, gradient.into());
        }
        if self.fused.contains(&forward.output) {
            let normed = input.norm.map(|_| input.tensor);
            self.complete.insert(input.tensor, Gradient { tensor: gradient, normed });
        } else if forward.add.is_none() && dropout.is_none() && self.has_earlier_reader(input) {
            self.shares.insert(input.tensor, gradient.into());
        } else {
            let store = self.last_store(input);
            self.graph.ops.push(Op::Map {
                input: Some(gradient.into()),
                spread: None,
                dropout,
                store,
            });
        }
    }

    /// Whether a convolution reads `view` directly, beside the stored copy made for a residual.
    fn has_earlier_reader(&self, view: View) -> bool {
        self.graph.ops.iter().any(|op| match op {
            Op::Pointwise { input, .. } | Op::Depthwise { input, .. } => *input == view,
            _ => false,
        })
    }
}
