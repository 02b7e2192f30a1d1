//! MobileNetV3 for one input channel, up to the features before timm's classifier, with timm's
//! names.

use super::block::InvertedResidual;
use super::layer::{After, Scope};
use super::layout::Parameter;
use super::network::Network;
use crate::kernels::graph::Activation::{HardSwish, Relu};
use crate::kernels::graph::{Activation, Graph, Shape, Tensor, View, Window};

/// The two sizes of MobileNetV3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "pipeline", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(feature = "pipeline", serde(rename_all = "lowercase"))]
pub enum Backbone {
    Small,
    Large,
}

/// Name, window size, stride, expanded channels, squeezed channels (0: no squeeze-excite), output
/// channels, activation.
type Row = (&'static str, usize, usize, usize, usize, usize, Activation);

const STEM_CHANNELS: usize = 16;

const SMALL: &[Row] = &[
    ("0.0", 3, 2, 16, 8, 16, Relu),
    ("1.0", 3, 2, 72, 0, 24, Relu),
    ("1.1", 3, 1, 88, 0, 24, Relu),
    ("2.0", 5, 2, 96, 24, 40, HardSwish),
    ("2.1", 5, 1, 240, 64, 40, HardSwish),
    ("2.2", 5, 1, 240, 64, 40, HardSwish),
    ("3.0", 5, 1, 120, 32, 48, HardSwish),
    ("3.1", 5, 1, 144, 40, 48, HardSwish),
    ("4.0", 5, 2, 288, 72, 96, HardSwish),
    ("4.1", 5, 1, 576, 144, 96, HardSwish),
    ("4.2", 5, 1, 576, 144, 96, HardSwish),
];

const LARGE: &[Row] = &[
    ("0.0", 3, 1, 16, 0, 16, Relu),
    ("1.0", 3, 2, 64, 0, 24, Relu),
    ("1.1", 3, 1, 72, 0, 24, Relu),
    ("2.0", 5, 2, 72, 24, 40, Relu),
    ("2.1", 5, 1, 120, 32, 40, Relu),
    ("2.2", 5, 1, 120, 32, 40, Relu),
    ("3.0", 3, 2, 240, 0, 80, HardSwish),
    ("3.1", 3, 1, 200, 0, 80, HardSwish),
    ("3.2", 3, 1, 184, 0, 80, HardSwish),
    ("3.3", 3, 1, 184, 0, 80, HardSwish),
    ("4.0", 3, 1, 480, 120, 112, HardSwish),
    ("4.1", 3, 1, 672, 168, 112, HardSwish),
    ("5.0", 5, 2, 672, 168, 160, HardSwish),
    ("5.1", 5, 1, 960, 240, 160, HardSwish),
    ("5.2", 5, 1, 960, 240, 160, HardSwish),
];

impl Backbone {
    /// The length of the feature vector.
    pub fn features(self) -> usize {
        if self == Self::Small { 1024 } else { 1280 }
    }

    /// From pictures of this height and width to the features.
    pub fn network(self, [height, width]: [usize; 2]) -> Network {
        let (rows, last, wide) = match self {
            Self::Small => (SMALL, "blocks.5.0", 576),
            Self::Large => (LARGE, "blocks.6.0", 960),
        };
        let stem = Network::new(Shape::new(height, width, 1)).stem(
            "conv_stem",
            STEM_CHANNELS,
            "bn1",
            HardSwish,
        );
        let blocks = rows.iter().fold(
            stem,
            |network, &(name, size, stride, expanded, squeezed, outputs, activation)| {
                let window = Window { size, stride };
                network.block(
                    &format!("blocks.{name}"),
                    InvertedResidual { window, expanded, squeezed, outputs, activation },
                )
            },
        );
        blocks
            .pointwise(&format!("{last}.conv"), wide, After::Norm(format!("{last}.bn1")), HardSwish)
            .pool()
            .pointwise("conv_head", self.features(), After::Bias, HardSwish)
    }

    pub fn parameters(self) -> Vec<Parameter> {
        self.network([1, 1]).parameters()
    }

    pub fn apply(self, graph: &mut Graph, scope: Scope, input: Tensor) -> View {
        self.network([1, 1]).apply(graph, scope, input, None)
    }
}
