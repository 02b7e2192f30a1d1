//! The forms in which a recording reaches the network.

use serde::{Deserialize, Serialize};

use crate::kernels::{AugmentParams, Backbone, Graph, Op, Scope, Shape, Tensor, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Input {
    /// The sequence's bytes, packed.
    Raw { cycles: usize, phases: usize },
    /// Amplitude by phase.
    Pattern { height: usize, width: usize },
    /// A frozen backbone's output, computed once.
    #[serde(skip)]
    Features(usize),
}

/// The start of a graph: where samples and their draws enter.
pub struct Entrance {
    pub samples: Tensor,
    /// Absent if nothing reads them.
    pub draws: Option<Tensor>,
    /// Where the samples' backgrounds enter, with their own draws.
    pub backgrounds: Option<(Tensor, Tensor)>,
    input: Input,
    prepared: Tensor,
}

impl Input {
    pub fn shape(self) -> Shape {
        match self {
            Self::Raw { cycles, phases } => Shape::bytes(cycles * phases),
            Self::Pattern { height, width } => Shape::new(height, width, 1),
            Self::Features(len) => Shape::vector(len),
        }
    }

    /// The values that the network sees.
    pub fn cells(self) -> usize {
        match self {
            Self::Raw { cycles: rows, phases: columns }
            | Self::Pattern { height: rows, width: columns } => rows.saturating_mul(columns),
            Self::Features(len) => len,
        }
    }

    /// Fixed, so that a recording's answer does not depend on what it is passed with.
    pub fn inference_batch(self) -> usize {
        if let Self::Raw { .. } = self { 8 } else { 32 }
    }

    /// The columns over which a phase shift turns.
    pub fn phases(self) -> usize {
        match self {
            Self::Raw { phases, .. } | Self::Pattern { width: phases, .. } => phases,
            Self::Features(_) => 1,
        }
    }

    pub fn enter(self, graph: &mut Graph, augment: bool) -> Entrance {
        self.enter_over(graph, augment, None)
    }

    /// With each augmented pattern laid over an augmented background.
    pub fn enter_layered(self, graph: &mut Graph) -> Entrance {
        let under = self.enter(graph, true);
        let backgrounds = under.draws.map(|draws| (under.samples, draws));
        Entrance { backgrounds, ..self.enter_over(graph, true, Some(under.prepared)) }
    }

    fn enter_over(self, graph: &mut Graph, augment: bool, background: Option<Tensor>) -> Entrance {
        let samples = graph.port(self.shape());
        let mut entrance =
            Entrance { samples, draws: None, backgrounds: None, input: self, prepared: samples };
        let shape = match self {
            // Augmenting is also what unpacks the bytes.
            Self::Raw { cycles, phases } => Shape::new(cycles, phases, 1),
            Self::Pattern { .. } if augment => self.shape(),
            _ => return entrance,
        };
        let (draws, output) =
            (graph.port(Shape::vector(AugmentParams::WORDS)), graph.tensor(shape));
        graph.ops.push(match self {
            Self::Raw { .. } => Op::AugmentSequence { levels: samples, draws, output },
            _ => Op::AugmentPattern { pattern: samples, draws, background, output },
        });
        (entrance.draws, entrance.prepared) = (Some(draws), output);
        entrance
    }
}

impl Entrance {
    pub fn features(&self, graph: &mut Graph, backbone: Backbone, scope: Scope) -> View {
        match self.input {
            Input::Features(_) => self.prepared.into(),
            _ => backbone.apply(graph, scope, self.prepared),
        }
    }
}
