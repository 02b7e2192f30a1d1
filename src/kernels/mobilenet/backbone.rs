//! MobileNetV3 for one input channel, up to the features before timm's classifier, with timm's
//! names.

use super::layer::{After, Layer, Scope};
use super::layout::Parameter;
use crate::kernels::graph::Activation::{self, HardSwish, Identity, Relu};
use crate::kernels::graph::{ConvKind, Graph, Tensor, View, Window};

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

/// An inverted residual block.
struct Block {
    expand: Option<Layer>,
    depthwise: Layer,
    excite: Option<[Layer; 2]>,
    project: Layer,
    residual: bool,
}

struct Layers {
    stem: Layer,
    blocks: Vec<Block>,
    widen: Layer,
    head: Layer,
}

impl Block {
    fn new(
        inputs: usize,
        &(name, size, stride, wide, squeezed, outputs, activation): &Row,
    ) -> Self {
        let name = |part: &str| format!("blocks.{name}.{part}");
        let norm = |part: &str| After::Norm(name(part));
        let expands = wide != inputs;
        let [middle_norm, project, last_norm] =
            if expands { ["bn2", "conv_pwl", "bn3"] } else { ["bn1", "conv_pw", "bn2"] };
        let depthwise =
            Layer::pointwise(name("conv_dw"), [wide, wide], norm(middle_norm), activation);
        Self {
            expand: expands.then(|| {
                Layer::pointwise(name("conv_pw"), [inputs, wide], norm("bn1"), activation)
            }),
            depthwise: Layer { filter: ConvKind::Depthwise(Window { size, stride }), ..depthwise },
            excite: (squeezed > 0).then(|| {
                [
                    Layer::pointwise(name("se.conv_reduce"), [wide, squeezed], After::Bias, Relu),
                    Layer::pointwise(
                        name("se.conv_expand"),
                        [squeezed, wide],
                        After::Bias,
                        Identity,
                    ),
                ]
            }),
            project: Layer::pointwise(name(project), [wide, outputs], norm(last_norm), Identity),
            residual: stride == 1 && inputs == outputs,
        }
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.expand
            .iter()
            .chain([&self.depthwise])
            .chain(self.excite.iter().flatten())
            .chain([&self.project])
    }

    fn apply(&self, graph: &mut Graph, scope: Scope, input: View) -> View {
        let wide = self.expand.iter().fold(input, |x, layer| layer.apply(graph, scope, x, None));
        let mut filtered = self.depthwise.apply(graph, scope, wide, None);
        if let Some(excite) = &self.excite {
            let pooled = graph.pool(filtered).into();
            let logits = excite.iter().fold(pooled, |x, layer| layer.apply(graph, scope, x, None));
            filtered.gate = Some(logits.tensor);
        }
        let output = self.project.apply(graph, scope, filtered, self.residual.then_some(input));
        // The narrow output is read many times over, so it is worth storing normalised.
        graph.stored(output).into()
    }
}

impl Backbone {
    /// The length of the feature vector.
    pub fn features(self) -> usize {
        self.layers().head.outputs
    }

    fn layers(self) -> Layers {
        let (rows, last, wide, features) = match self {
            Self::Small => (SMALL, "blocks.5.0", 576, 1024),
            Self::Large => (LARGE, "blocks.6.0", 960, 1280),
        };
        let mut channels = STEM_CHANNELS;
        let blocks = rows
            .iter()
            .map(|row| Block::new(std::mem::replace(&mut channels, row.5), row))
            .collect();
        let stem = Layer::pointwise(
            "conv_stem".into(),
            [1, STEM_CHANNELS],
            After::Norm("bn1".into()),
            HardSwish,
        );
        let last_norm = After::Norm(format!("{last}.bn1"));
        Layers {
            stem: Layer { filter: ConvKind::Depthwise(Window { size: 3, stride: 2 }), ..stem },
            blocks,
            widen: Layer::pointwise(format!("{last}.conv"), [channels, wide], last_norm, HardSwish),
            head: Layer::pointwise("conv_head".into(), [wide, features], After::Bias, HardSwish),
        }
    }

    pub fn parameters(self) -> Vec<Parameter> {
        let Layers { stem, blocks, widen, head } = &self.layers();
        let all =
            [stem].into_iter().chain(blocks.iter().flat_map(Block::layers)).chain([widen, head]);
        all.flat_map(Layer::parameters).collect()
    }

    pub fn apply(self, graph: &mut Graph, scope: Scope, input: Tensor) -> View {
        let Layers { stem, blocks, widen, head } = self.layers();
        let x = stem.apply(graph, scope, input.into(), None);
        let x = blocks.iter().fold(x, |x, block| block.apply(graph, scope, x));
        let x = widen.apply(graph, scope, x, None);
        let pooled = graph.pool(x);
        head.apply(graph, scope, pooled.into(), None)
    }
}
