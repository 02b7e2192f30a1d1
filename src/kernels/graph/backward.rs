//! Appends the gradients of a graph's loss.
//!
//! The ops are walked in reverse. A value has at most two consumers, a later one (a residual or
//! a gated projection) and an earlier one. The later one leaves its share, and the earlier one adds
//! it and takes the sum back through the value's activation and norm, all in its own store.

use std::collections::{HashMap, HashSet};

use super::definition::Graph;
use super::op::{Dropout, Op};
use super::options::{Activation, Affine, Gradient, Store, View};
use super::rowwise::Rowwise;
use super::tensor::{Param, ParamBuffer, Tensor};

impl Graph {
    /// Differentiates the loss by every parameter in `weights`. Returns the buffer of gradients.
    ///
    /// It takes chains of layers in [`Mode::Train`], with residuals and squeeze-excite gates. For
    /// other branches, shared weights or a depthwise bias, [`Self::check`] then fails.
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
            written: HashSet::new(),
            failed: false,
        };
        forward.iter().for_each(|op| tape.trace(op, weights));
        for (index, op) in forward.iter().enumerate().rev() {
            tape.reverse(op);
            if tape.failed {
                tape.graph.undifferentiable.get_or_insert(index);
            }
        }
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
    /// Weights whose gradient is written, which a second layer would overwrite.
    written: HashSet<Param>,
    /// Whether a part of some gradient was lost.
    failed: bool,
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
            Op::Rowwise { input, output, losses: None, .. } => (input, output, false),
            _ => return,
        };
        if learns || self.learning.contains(&input) {
            self.learning.insert(output);
        }
    }

    /// The store for the gradient of an ungated `view`, by its earliest consumer.
    fn last_store(&mut self, view: View) -> Store {
        let add = self.shares.remove(&view.tensor).map(|share| {
            // A gated value's other consumer is a pool.
            self.failed |= !share.is_plain();
            share.tensor
        });
        let output = self.graph.like(view.tensor);
        let normed = view.norm.map(|_| view.tensor);
        self.failed |=
            self.complete.insert(view.tensor, Gradient { tensor: output, normed }).is_some();
        Store { add, through: (!view.is_plain()).then_some(view), ..output.into() }
    }

    fn complete_plain(&mut self, tensor: Tensor, gradient: Tensor) {
        self.failed |=
            self.complete.insert(tensor, Gradient { tensor: gradient, normed: None }).is_some();
    }

    fn reverse(&mut self, op: &Op) {
        let result = match *op {
            Op::Rowwise { input, output, losses: Some(_), .. } => {
                return self.complete_plain(input, output);
            }
            Op::Pointwise { store, .. } | Op::Depthwise { store, .. } | Op::Map { store, .. } => {
                store.output
            }
            Op::Pool { output, .. } | Op::Rowwise { output, .. } => output,
            _ => return,
        };
        // A stored view that only a residual reads has just that share.
        let share =
            self.shares.remove(&result).map(|v| Gradient { tensor: v.tensor, normed: None });
        let Some(gradient) = self.complete.remove(&result).or(share) else { return };
        if !self.learning.contains(&result) {
            return;
        }
        self.failed |= share.is_some_and(|share| share != gradient);
        if let (Some(weights), Some(store)) = (op.weights(), op.store()) {
            let fixed = store.activation != Activation::Identity
                || store.add.is_some()
                || matches!(
                    (op, store.affine),
                    (_, Affine::Folded(_)) | (Op::Depthwise { .. }, Affine::Bias(_))
                );
            self.failed |= fixed || !self.written.insert(weights);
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
            Op::Rowwise { kernel: Rowwise { gradient: Some(kernel), .. }, input, len, .. } => {
                let output = self.graph.rowwise(kernel, input, Some(gradient.tensor), len);
                self.complete_plain(input, output);
            }
            _ => self.failed = true,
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
        self.failed |=
            self.shares.insert(input.tensor, View { gate: Some(gate), ..share.into() }).is_some();
    }

    fn map(&mut self, input: View, dropout: Option<Dropout>, forward: Store, gradient: Tensor) {
        if let Some(residual) = forward.add {
            self.failed |= self.shares.insert(residual, gradient.into()).is_some();
        }
        if self.fused.contains(&forward.output) {
            let normed = input.norm.map(|_| input.tensor);
            self.failed |=
                self.complete.insert(input.tensor, Gradient { tensor: gradient, normed }).is_some();
        } else if forward.add.is_none() && dropout.is_none() && self.has_earlier_reader(input) {
            self.failed |= self.shares.insert(input.tensor, gradient.into()).is_some();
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
