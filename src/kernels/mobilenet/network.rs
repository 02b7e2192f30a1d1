//! A network as a sequence of layers and blocks.

use super::block::{Block, InvertedResidual};
use super::layer::{After, Layer, Scope};
use super::layout::{Layout, Parameter};
use crate::kernels::graph::{Activation, ConvKind, Dropout, Graph, Shape, Tensor, View, Window};

#[derive(Clone, Debug)]
enum Stage {
    Layer(Layer),
    Block(Box<Block>),
    Pool,
    Dropout(f32),
}

/// A sequence of layers and blocks, from which come its parameters and its graphs.
///
/// Channels are multiples of four, except in a stem's input and in the last layer's output.
#[derive(Clone, Debug)]
pub struct Network {
    pub(super) input: Shape,
    /// The channels so far, without padding.
    pub(super) channels: usize,
    stages: Vec<Stage>,
}

impl Network {
    /// With no layer yet, for samples of this shape.
    pub fn new(input: Shape) -> Self {
        Self { input, channels: input.channels, stages: Vec::new() }
    }

    /// A 3×3 convolution of stride 2 from one channel, and the batch norm named `norm`.
    pub fn stem(self, name: &str, outputs: usize, norm: &str, activation: Activation) -> Self {
        self.convolution(
            name,
            ConvKind::Depthwise(Window { size: 3, stride: 2 }),
            outputs,
            After::Norm(norm.into()),
            activation,
        )
    }

    /// A depthwise convolution, and the batch norm named `norm`.
    pub fn depthwise(self, name: &str, window: Window, norm: &str, activation: Activation) -> Self {
        let outputs = self.channels;
        self.convolution(
            name,
            ConvKind::Depthwise(window),
            outputs,
            After::Norm(norm.into()),
            activation,
        )
    }

    /// A 1×1 convolution or, after pooling, a linear layer.
    pub fn pointwise(
        self,
        name: &str,
        outputs: usize,
        after: After,
        activation: Activation,
    ) -> Self {
        self.convolution(name, ConvKind::Pointwise, outputs, after, activation)
    }

    /// An inverted residual block, with timm's names after `name` and a dot.
    pub fn block(self, name: &str, sizes: InvertedResidual) -> Self {
        let block = Block::new(name, self.channels, sizes);
        Self { channels: sizes.outputs, ..self }.then(Stage::Block(block.into()))
    }

    /// The mean over each sample's pixels.
    pub fn pool(self) -> Self {
        self.then(Stage::Pool)
    }

    /// In training, zeroes this share of the values.
    pub fn dropout(self, rate: f32) -> Self {
        self.then(Stage::Dropout(rate))
    }

    fn convolution(
        self,
        name: &str,
        filter: ConvKind,
        outputs: usize,
        after: After,
        activation: Activation,
    ) -> Self {
        let inputs = self.channels;
        self.layer(Layer { name: name.into(), filter, inputs, outputs, after, activation })
    }

    pub(super) fn layer(self, layer: Layer) -> Self {
        Self { channels: layer.outputs, ..self }.then(Stage::Layer(layer))
    }

    fn then(mut self, stage: Stage) -> Self {
        self.stages.push(stage);
        self
    }

    pub(super) fn layers(&self) -> Vec<&Layer> {
        let of = self.stages.iter().flat_map(|stage| match stage {
            Stage::Layer(layer) => vec![layer],
            Stage::Block(block) => block.layers().collect(),
            Stage::Pool | Stage::Dropout(_) => Vec::new(),
        });
        of.collect()
    }

    pub(super) fn has_dropout(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage, Stage::Dropout(_)))
    }

    /// In PyTorch's shapes.
    pub fn parameters(&self) -> Vec<Parameter> {
        self.layers().into_iter().flat_map(Layer::parameters).collect()
    }

    /// Where each parameter lies in the buffer of weights.
    pub fn layout(&self) -> Layout {
        Layout::new(self.parameters())
    }

    /// Appends the network to a graph. Dropout needs `seeds`, a word for each sample.
    pub fn apply(
        &self,
        graph: &mut Graph,
        scope: Scope,
        input: Tensor,
        seeds: Option<Tensor>,
    ) -> View {
        self.stages.iter().fold(input.into(), |x, stage| match (stage, seeds) {
            (Stage::Layer(layer), _) => layer.apply(graph, scope, x, None),
            (Stage::Block(block), _) => block.apply(graph, scope, x),
            (Stage::Pool, _) => graph.pool(x).into(),
            (&Stage::Dropout(rate), Some(seeds)) => {
                graph.dropout(x, Dropout { rate, seeds }).into()
            }
            (Stage::Dropout(_), None) => x,
        })
    }
}
