//! What an op touches, for the executors' planning.

use super::definition::Graph;
use super::op::Op;
use super::options::{Gradient, Store, View};
use super::tensor::{Param, Tensor};

impl Graph {
    /// Whether a kernel with this store leaves partial statistics. A frozen norm needs them only
    /// for its gradients.
    pub fn leaves_stats(&self, store: Store) -> bool {
        store.needs_whole_batch() && !(self.frozen_norms && store.statistics.is_some())
    }

    /// Whether only the op that makes `tensor` and one other ever see it.
    pub fn is_private(&self, tensor: Tensor) -> bool {
        let users = self.ops.iter().filter(|op| op.tensors().contains(&tensor));
        !self.ports.contains(&tensor) && users.count() == 2
    }
}

impl Op {
    pub fn store(&self) -> Option<Store> {
        match *self {
            Self::Pointwise { store, .. }
            | Self::PointwiseInputGradient { store, .. }
            | Self::Depthwise { store, .. }
            | Self::Map { store, .. } => Some(store),
            Self::DepthwiseGradients { store, .. } => store,
            _ => None,
        }
    }

    /// A convolution's weights, or where their gradient goes.
    pub fn weights(&self) -> Option<Param> {
        match *self {
            Self::Pointwise { weights, .. }
            | Self::PointwiseInputGradient { weights, .. }
            | Self::PointwiseWeightGradient { output: weights, .. }
            | Self::Depthwise { weights, .. }
            | Self::DepthwiseGradients { weights, .. } => Some(weights),
            _ => None,
        }
    }

    /// Whether the op is part of a layer, with the load and store options.
    pub fn is_layer(&self) -> bool {
        self.weights().is_some()
            || matches!(self, Self::Map { .. } | Self::Pool { .. } | Self::GateGradient { .. })
    }

    /// Whether this op and the `next` are the two gradients of one pointwise layer.
    pub fn pairs_with(&self, next: &Self) -> bool {
        matches!(
            (self, next),
            (Self::PointwiseWeightGradient { gradient: first, .. }, Self::PointwiseInputGradient { gradient: second, .. })
                if first == second
        )
    }

    /// Whether the op works on parameter buffers alone, once for the whole batch.
    pub fn is_update(&self) -> bool {
        matches!(self, Self::Adam { .. } | Self::Mix { .. } | Self::ControlVariates(_))
    }

    /// Whether the op makes each sample of one tensor from that sample alone, and changes no parameter buffer.
    pub fn is_per_sample(&self) -> bool {
        self.output().is_some() && !self.store().is_some_and(|store| store.needs_whole_batch())
    }

    /// The result of a forward op other than a loss.
    pub fn output(&self) -> Option<Tensor> {
        match *self {
            Self::Pointwise { store, .. }
            | Self::Depthwise { store, .. }
            | Self::Map { store, .. } => Some(store.output),
            Self::Pool { output, .. }
            | Self::Rowwise { output, losses: None, .. }
            | Self::AugmentSequence { output, .. }
            | Self::AugmentPattern { output, .. } => Some(output),
            _ => None,
        }
    }

    /// Every tensor that the op reads or writes, working space aside.
    pub fn tensors(&self) -> Vec<Tensor> {
        let view = |view: View| [Some(view.tensor), view.gate];
        let back = |gradient: Gradient| [Some(gradient.tensor), gradient.normed];
        let plain = |tensors: &[Tensor]| tensors.iter().copied().map(Some).collect();
        let own: Vec<_> = match *self {
            Self::Pointwise { input, .. }
            | Self::Depthwise { input, .. }
            | Self::Pool { input, .. } => view(input).into(),
            Self::PointwiseInputGradient { gradient, .. } => back(gradient).into(),
            Self::PointwiseWeightGradient { input, gradient, .. }
            | Self::DepthwiseGradients { input, gradient, .. } => {
                [view(input), back(gradient)].concat()
            }
            Self::Map { input, spread, dropout, .. } => {
                [input.map_or([None; 2], view), [spread, dropout.map(|dropout| dropout.seeds)]]
                    .concat()
            }
            Self::GateGradient { input, gradient, output } => {
                [view(input), [Some(gradient), Some(output)]].concat()
            }
            Self::Accumulate { input, .. } => plain(&[input]),
            Self::Rowwise { input, other, output, losses, .. } => {
                vec![Some(input), other, losses, Some(output)]
            }
            Self::AugmentSequence { levels, draws, .. } => plain(&[levels, draws]),
            Self::AugmentPattern { pattern, draws, background, .. } => {
                vec![Some(pattern), Some(draws), background]
            }
            Self::Adam { .. } | Self::Mix { .. } | Self::ControlVariates(_) => Vec::new(),
        };
        let stored =
            |store: Store| [Some(store.output), store.add, store.through.map(|view| view.tensor)];
        own.into_iter()
            .chain(self.store().into_iter().flat_map(stored))
            .chain([self.output()])
            .flatten()
            .collect()
    }
}
