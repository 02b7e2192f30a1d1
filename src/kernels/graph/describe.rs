//! Names for ops, as benchmarks and error messages print them.

use std::ops::Range;

use itertools::Itertools;

use super::definition::Graph;
use super::op::{ControlVariates, Op};
use super::tensor::Shape;

impl std::fmt::Display for Shape {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.pixels() > 1 {
            write!(out, "{}x{}x", self.height, self.width)?;
        }
        write!(out, "{}", self.channels)
    }
}

impl Graph {
    /// What `ops` do, such as `pointwise+depthwise5s2+pool`.
    pub fn kernel(&self, ops: Range<usize>) -> String {
        self.ops[ops].iter().map(|op| self.name_of(op)).join("+")
    }

    fn name_of(&self, op: &Op) -> String {
        let name = match *op {
            Op::Depthwise { input, window, .. } | Op::DepthwiseGradients { input, window, .. } => {
                let role = if op.output().is_some() { "" } else { "_gradients" };
                return match self.shape(input.tensor).channels {
                    1 => format!("stem{role}"),
                    _ => format!("depthwise{}s{}{role}", window.size, window.stride),
                };
            }
            Op::Pointwise { .. } => "pointwise",
            Op::PointwiseInputGradient { .. } => "input_gradient",
            Op::PointwiseWeightGradient { .. } => "weight_gradient",
            Op::Map { .. } => "map",
            Op::Pool { .. } => "pool",
            Op::GateGradient { .. } => "gate_gradient",
            Op::Rowwise { kernel, .. } => kernel.name,
            Op::Accumulate { .. } => "accumulate",
            Op::Adam { target: None, .. } => "adam",
            Op::Adam { .. } => "adam_ema",
            Op::Mix { .. } => "mix",
            Op::ControlVariates(_) => "control_variates",
            Op::AugmentSequence { .. } => "augment_sequence",
            Op::AugmentPattern { .. } => "augment_pattern",
        };
        name.into()
    }

    /// One sample's shapes along `ops` and the options of their last store, such as
    /// `32x32x16>72 stats`.
    pub fn shapes_of(&self, ops: Range<usize>) -> String {
        let ops = &self.ops[ops];
        if let Op::Adam { weights: param_buffer, .. }
        | Op::Mix { global: param_buffer, .. }
        | Op::ControlVariates(ControlVariates { weights: param_buffer, .. }) = ops[0]
        {
            return self.param_buffers[param_buffer.0].to_string();
        }
        let ends = |op: &Op| match *op {
            Op::PointwiseWeightGradient { gradient, .. }
            | Op::DepthwiseGradients { gradient, .. } => Some(gradient.tensor),
            _ => op.store().map(|store| store.output).or(op.output()),
        };
        let shapes = ops[0].tensors().into_iter().take(1).chain(ops.iter().filter_map(ends));
        let shapes = shapes.map(|tensor| self.shape(tensor)).dedup().collect_vec();
        let later = shapes.iter().tuple_windows().map(|(from, to)| {
            if from.pixels() == to.pixels() {
                format!(">{}", to.channels)
            } else {
                format!(">{to}")
            }
        });
        let options = ops[ops.len() - 1].store().into_iter().flat_map(|store| {
            let options =
                [store.statistics.is_some(), store.add.is_some(), store.through.is_some()];
            [" stats", " add", " through"].into_iter().zip(options).filter(|it| it.1).map(|it| it.0)
        });
        format!("{}{}{}", shapes[0], later.format(""), options.format(""))
    }

    /// The layer of the op at `index` or, if it has no weights, of the last one before it that has.
    pub fn layer(&self, index: usize) -> &str {
        let weights = self.ops[..=index].iter().rev().find_map(Op::weights);
        let named = self.names.iter().find(|(param, _)| Some(*param) == weights);
        named.filter(|_| self.ops[index].is_layer()).map_or("", |(_, name)| name)
    }
}
