//! A network's graphs for inference and for a training step.

use itertools::Itertools;

use super::layer::{Layer, Scope};
use super::network::Network;
use crate::kernels::graph::{
    AdamStep, ConvKind, DeviceError, Graph, Mode, Op, ParamBuffer, Rowwise, Shape, Tensor,
};

/// What a network learns. It also decides what inference gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objective {
    /// Softmax cross-entropy against probabilities that sum to 1. Inference gives probabilities.
    CrossEntropy,
    /// The mean squared error. Inference gives the last layer's output.
    Mse,
}

/// The forward pass, with batch norm folded into the convolutions.
#[derive(Clone, Debug)]
pub struct InferenceGraph {
    /// To compile.
    pub graph: Graph,
    /// Read.
    pub input: Tensor,
    /// Overwritten. A row is padded to a multiple of four.
    pub output: Tensor,
    /// Read; see [`Network::layout`].
    pub weights: ParamBuffer,
}

/// The forward pass, the loss, the backward pass and Adam.
#[derive(Clone, Debug)]
pub struct TrainingGraph {
    /// To compile. Set its `frozen_norms` to train with frozen batch norm.
    pub graph: Graph,
    /// Read.
    pub input: Tensor,
    /// Read. It has the shape of [`InferenceGraph::output`].
    pub targets: Tensor,
    /// Read: one random word for each sample, new at every step, if the network has dropout.
    pub seeds: Option<Tensor>,
    /// Read: an [`AdamStep`].
    pub step: ParamBuffer,
    /// Updated, the running statistics too; see [`Network::layout`].
    pub weights: ParamBuffer,
    /// Updated. They start as zeros.
    pub moments: [ParamBuffer; 2],
    /// Overwritten. In f16 they are multiplied by the scale of the loss.
    pub gradients: ParamBuffer,
    /// Four floats. Each step adds its samples' losses to the first, and their count to the second.
    pub loss: ParamBuffer,
}

impl Network {
    /// The graph that runs the network.
    pub fn inference(&self, objective: Objective) -> Result<InferenceGraph, DeviceError> {
        let (mut graph, input, weights, output) = self.forward(Mode::Fixed, |_| None)?;
        let output = match objective {
            Objective::CrossEntropy => graph.softmax(output, self.output_len(&graph, output)),
            Objective::Mse => output,
        };
        graph.expose(output);
        graph.check().map(|()| InferenceGraph { graph, input, output, weights })
    }

    /// The graph of one training step.
    pub fn training(&self, objective: Objective) -> Result<TrainingGraph, DeviceError> {
        let mut seeds = None;
        let (mut graph, input, weights, output) = self.forward(Mode::Train, |graph| {
            seeds = self.has_dropout().then(|| graph.port(Shape::vector(1)));
            seeds
        })?;
        let kernel =
            if objective == Objective::Mse { &Rowwise::MSE } else { &Rowwise::CROSS_ENTROPY };
        let (targets, layout) = (graph.port(graph.shape(output)), self.layout());
        let losses = graph.loss(kernel, output, targets, self.output_len(&graph, output));
        let [step, loss, first, second] =
            [AdamStep::WORDS, 4, layout.len, layout.len].map(|len| graph.param_buffer(len));
        graph.ops.push(Op::Accumulate { input: losses, total: loss.at(0) });
        let (gradients, moments) = (graph.backward(weights), [first, second]);
        graph.ops.push(Op::Adam { weights, trained: layout.trained, moments, target: None, step });
        graph.check()?;
        Ok(TrainingGraph { graph, input, targets, seeds, step, weights, moments, gradients, loss })
    }

    /// Returns the graph, its input, its weights and its output.
    fn forward(
        &self,
        mode: Mode,
        seeds: impl FnOnce(&mut Graph) -> Option<Tensor>,
    ) -> Result<(Graph, Tensor, ParamBuffer, Tensor), DeviceError> {
        let invalid = |cause: String| Err(DeviceError::InvalidGraph(cause));
        if let Some(name) = self.parameters().into_iter().map(|it| it.name).duplicates().next() {
            return invalid(format!("two parameters are named {name}"));
        }
        let takes = |layer: &&Layer| match layer.filter {
            ConvKind::Depthwise(window) => window.stride > 0 && layer.outputs.is_multiple_of(4),
            ConvKind::Pointwise => layer.inputs.is_multiple_of(4),
        };
        if let Some(Layer { name, inputs, outputs, .. }) =
            self.layers().into_iter().find(|it| !takes(it))
        {
            return invalid(format!(
                "{name}, from {inputs} channels to {outputs}, has other sizes than the kernels take"
            ));
        }
        let (mut graph, layout) = (Graph::default(), self.layout());
        let (param_buffer, input) = (graph.param_buffer(layout.len), graph.port(self.input));
        let seeds = seeds(&mut graph);
        let output =
            self.apply(&mut graph, Scope { layout: &layout, param_buffer, mode }, input, seeds);
        let output = graph.stored(output);
        graph.check()?;
        if graph.shape(output).pixels() > 1 && !self.channels.is_multiple_of(4) {
            return invalid(format!("the output is a map of {} channels", self.channels));
        }
        Ok((graph, input, param_buffer, output))
    }

    fn output_len(&self, graph: &Graph, output: Tensor) -> usize {
        graph.shape(output).pixels() * self.channels
    }
}
