//! The two-layer perceptrons after the backbone.

use super::backbone::Backbone;
use super::layer::{After, Layer, Scope};
use super::layout::Parameter;
use super::network::Network;
use crate::kernels::graph::{Activation, Dropout, Graph, Tensor, View};

/// The length of the projector's output, the paper's z.
pub const EMBEDDING: usize = 128;

#[derive(Clone, Copy, Debug)]
pub enum Head {
    /// From the backbone's features to the embedding.
    Projector(Backbone),
    /// From the online embedding to a guess at the target's.
    Predictor,
    /// From the embedding to the logits of this many classes: the paper's MLP.
    Classifier(usize),
}

impl Head {
    fn layers(self) -> [Layer; 2] {
        let (name, inputs, hidden, outputs) = match self {
            Self::Projector(backbone) => ("projector", backbone.features(), 256, EMBEDDING),
            Self::Predictor => ("predictor", EMBEDDING, 256, EMBEDDING),
            Self::Classifier(classes) => ("mlp", EMBEDDING, 128, classes),
        };
        [
            Layer::pointwise(
                format!("{name}.hidden"),
                [inputs, hidden],
                After::LinearBias,
                Activation::Relu,
            ),
            Layer::pointwise(
                format!("{name}.output"),
                [hidden, outputs],
                After::LinearBias,
                Activation::Identity,
            ),
        ]
    }

    pub fn parameters(self) -> Vec<Parameter> {
        self.layers().iter().flat_map(Layer::parameters).collect()
    }

    pub fn apply(
        self,
        graph: &mut Graph,
        scope: Scope,
        input: View,
        dropout: Option<Dropout>,
    ) -> Tensor {
        self.apply_with_offsets(graph, scope, input, dropout, None)
    }

    /// Adds `offsets` to the output.
    pub fn apply_with_offsets(
        self,
        graph: &mut Graph,
        scope: Scope,
        input: View,
        dropout: Option<Dropout>,
        offsets: Option<Tensor>,
    ) -> Tensor {
        let [hidden, output] = self.layers();
        let x = hidden.apply(graph, scope, input, None);
        let x = dropout.map_or(x, |dropout| graph.dropout(x, dropout).into());
        output.apply(graph, scope, x, offsets.map(View::from)).tensor
    }
}

impl Network {
    /// The network that `ssafl` trains and `ssafl bench model` times: MobileNetV3 for pictures of
    /// one channel and this height and width, the projector, and a classifier with a dropout of 0.1.
    pub fn mobilenet(backbone: Backbone, input: [usize; 2], classes: usize) -> Self {
        let [hidden, output] = Head::Classifier(classes).layers();
        let projected = Head::Projector(backbone)
            .layers()
            .into_iter()
            .fold(backbone.network(input), Self::layer);
        projected.layer(hidden).dropout(0.1).layer(output)
    }
}
