//! The inverted residual block.

use super::layer::{After, Layer, Scope};
use crate::kernels::graph::Activation::{Identity, Relu};
use crate::kernels::graph::{Activation, ConvKind, Graph, View, Window};

/// The sizes of an inverted residual block.
#[derive(Clone, Copy, Debug)]
pub struct InvertedResidual {
    /// Of the depthwise convolution.
    pub window: Window,
    /// The channels after the expansion. A block whose input has as many does not expand.
    pub expanded: usize,
    /// The hidden channels of squeeze-excite, or 0 for none.
    pub squeezed: usize,
    /// The channels after the projection. If the shape stays the same, the input is added.
    pub outputs: usize,
    /// After the expansion and the depthwise convolution.
    pub activation: Activation,
}

#[derive(Clone, Debug)]
pub struct Block {
    expand: Option<Layer>,
    depthwise: Layer,
    excite: Option<[Layer; 2]>,
    project: Layer,
    residual: bool,
}

impl Block {
    /// The layers have timm's names, after `name` and a dot.
    pub fn new(name: &str, inputs: usize, sizes: InvertedResidual) -> Self {
        let InvertedResidual { window, expanded: wide, squeezed, outputs, activation } = sizes;
        let name = |part: &str| format!("{name}.{part}");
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
            depthwise: Layer { filter: ConvKind::Depthwise(window), ..depthwise },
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
            residual: window.stride == 1 && inputs == outputs,
        }
    }

    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.expand
            .iter()
            .chain([&self.depthwise])
            .chain(self.excite.iter().flatten())
            .chain([&self.project])
    }

    pub fn apply(&self, graph: &mut Graph, scope: Scope, input: View) -> View {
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
