//! The start of a graph: where samples enter, and their augmentation on the device.

use crate::data::Input;
use crate::kernels::{AugmentParams, Backbone, Graph, Op, Scope, Shape, Tensor, View};

#[derive(Clone, Copy)]
pub struct InputPorts {
    pub samples: Tensor,
    /// Each sample's [`AugmentParams`]; absent if nothing reads them.
    pub params: Option<Tensor>,
    /// The samples after their augmentation.
    pub augmented: Tensor,
    input: Input,
}

impl InputPorts {
    /// An augmented pattern is laid over `background`, if there is one.
    pub fn new(graph: &mut Graph, input: Input, augment: bool, background: Option<Tensor>) -> Self {
        let samples = graph.port(input.shape());
        let shape = match input {
            // Augmenting is also what unpacks the bytes.
            Input::Raw { cycles, phases } => Shape::new(cycles, phases, 1),
            _ if input.is_prpd() && augment => input.shape(),
            _ => return Self { samples, params: None, augmented: samples, input },
        };
        let (params, output) =
            (graph.port(Shape::vector(AugmentParams::WORDS)), graph.tensor(shape));
        graph.ops.push(match input {
            Input::Raw { .. } => Op::AugmentSequence { levels: samples, draws: params, output },
            _ => Op::AugmentPattern { pattern: samples, draws: params, background, output },
        });
        Self { samples, params: Some(params), augmented: output, input }
    }

    pub fn features(&self, graph: &mut Graph, backbone: Backbone, scope: Scope) -> View {
        match self.input {
            Input::Features(_) => self.augmented.into(),
            _ => backbone.apply(graph, scope, self.augmented),
        }
    }
}
