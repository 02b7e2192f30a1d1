//! The ops. Each takes a block of rows at a time through its loads, its arithmetic and its store,
//! so the options cost no trip to memory.

mod augment;
mod bands;
mod chain;
mod depthwise_gradients;
mod load;
mod map;
mod norms;
mod pointwise;
mod pointwise_gradients;
mod pool;
mod prepared;
mod random;
mod rowwise;
mod stem_gradient;
mod step;
mod store;
mod sums;
mod update;
mod window;
mod window_gradients;

pub use chain::linked;
pub use prepared::Prepared;
pub use step::{Step, worth_sharing};
use step::{Written, add};

use super::team::Team;
use super::workspace::Workspace;
use crate::kernels::graph::{Graph, Op, Store};

/// Whether the two ops are a pointwise layer's gradients, over so many rows that they run as one.
pub fn joined(graph: &Graph, first: &Op, second: &Op, capacity: usize) -> bool {
    let rows = |store: Store| capacity * graph.shape(store.output).pixels();
    first.pairs_with(second) && second.store().map(rows) >= Some(pointwise_gradients::FEW_ROWS)
}

/// `ops` is one op, or two that are [`joined`].
pub fn run_on_batch(
    ops: &[Op],
    graph: &Graph,
    param_buffers: &mut [&mut [f32]],
    workspace: &mut Workspace,
    samples: usize,
    whole_team: &Team,
) {
    let team = worth_sharing(graph, ops, samples).then_some(whole_team);
    let prepared = &Prepared::default();
    match ops[0] {
        Op::Adam { weights, trained, moments, target, step } => {
            let gradients = graph.gradients.expect("Adam follows a backward pass");
            update::adam(
                whole_team,
                param_buffers,
                [weights, gradients, moments[0], moments[1], step],
                target,
                trained,
            );
        }
        Op::Mix { global, update, alpha } => {
            update::mix(whole_team, param_buffers, [global, update, alpha])
        }
        Op::ControlVariates(it) => update::control_variates(whole_team, param_buffers, it),
        Op::Accumulate { input, total } => {
            let (words, total) = (
                graph.shape(input).words(),
                &mut param_buffers[total.param_buffer.0][total.offset..],
            );
            workspace.get(input)[..samples * words].chunks(words).for_each(|row| add(total, row));
        }
        Op::PointwiseWeightGradient { input, gradient, output, bias } if ops.len() == 1 => {
            let step = Step { graph, param_buffers: &[], prepared, workspace, samples, team };
            step.pointwise_weight_gradient(
                input,
                gradient,
                &mut param_buffers[output.param_buffer.0][output.offset..],
                bias,
            );
        }
        _ => {
            let readable: Vec<_> =
                param_buffers.iter().map(|param_buffer| &**param_buffer).collect();
            let written =
                Step { graph, param_buffers: &readable, prepared, workspace, samples, team }
                    .run(ops);
            for (at, values) in written {
                param_buffers[at.param_buffer.0][at.offset..][..values.len()]
                    .copy_from_slice(&values);
            }
        }
    }
}

impl Step<'_> {
    /// `ops` is one op, or several that are [`linked`] or [`joined`].
    pub fn run(mut self, ops: &[Op]) -> Written {
        if let [
            Op::PointwiseWeightGradient { input, gradient, output, bias },
            Op::PointwiseInputGradient { weights, store, .. },
        ] = *ops
        {
            return self.pointwise_gradients((input, gradient), (output, bias), weights, store);
        }
        match ops[0] {
            _ if ops.len() > 1 => return self.chain(ops),
            Op::Pointwise { input, weights, store } => {
                return self.pointwise(input, weights, store);
            }
            Op::PointwiseInputGradient { gradient, weights, store } => {
                return self.pointwise_input_gradient(gradient, weights, store);
            }
            Op::Depthwise { .. } => return self.chain(ops),
            Op::DepthwiseGradients { input, gradient, weights, window, output, store } => {
                return self.depthwise_gradients(input, gradient, weights, window, output, store);
            }
            Op::Map { input, spread, dropout, store } => {
                return self.map(input, spread, dropout, store);
            }
            Op::Pool { input, output } => self.pool(input, None, output),
            Op::GateGradient { input, gradient, output } => {
                self.pool(input, Some(gradient), output)
            }
            Op::Rowwise { kernel, input, other, len, output, losses } => {
                self.rowwise(kernel, (input, other), len, output, losses)
            }
            Op::AugmentSequence { levels, draws, output } => {
                self.augment_sequence(levels, draws, output)
            }
            Op::AugmentPattern { pattern, draws, background, output } => {
                self.augment_pattern(pattern, draws, background, output)
            }
            Op::Adam { .. }
            | Op::Mix { .. }
            | Op::ControlVariates(_)
            | Op::Accumulate { .. }
            | Op::PointwiseWeightGradient { .. } => {
                unreachable!("run_on_batch runs the ops that write parameter buffers in place")
            }
        }
        Written::new()
    }
}
