//! One row of a model's table: its parameters, and its ops in a graph.

use super::layout::{Layout, Parameter, Start};
use crate::kernels::graph::{
    Activation, Affine, Conv, ConvKind, Graph, Mode, Norm, ParamBuffer, View,
};

/// Where a network's parameters are, and whether they learn.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub layout: &'a Layout,
    pub param_buffer: ParamBuffer,
    pub mode: Mode,
}

/// What follows a convolution, before its activation.
#[derive(Clone, Debug)]
pub enum After {
    /// A batch norm of this name.
    Norm(String),
    /// A convolution's bias.
    Bias,
    /// The bias of a linear layer, whose weights have two axes.
    LinearBias,
}

#[derive(Clone, Debug)]
pub struct Layer {
    pub name: String,
    pub filter: ConvKind,
    pub inputs: usize,
    pub outputs: usize,
    pub after: After,
    pub activation: Activation,
}

impl Layer {
    pub fn pointwise(
        name: String,
        [inputs, outputs]: [usize; 2],
        after: After,
        activation: Activation,
    ) -> Self {
        Self { name, filter: ConvKind::Pointwise, inputs, outputs, after, activation }
    }

    /// In the order that the kernels rely on: a bias after its weights, β after γ, and the
    /// variance after the mean.
    pub fn parameters(&self) -> Vec<Parameter> {
        let Self { name, inputs, outputs, .. } = self.clone();
        let he = |fan: usize| Start::Uniform((6.0 / fan as f32).sqrt());
        let linear = Start::Uniform((inputs as f32).sqrt().recip());
        let (shape, start) = match (self.filter, &self.after) {
            (ConvKind::Depthwise(w), _) => (vec![outputs, 1, w.size, w.size], he(w.size * w.size)),
            (ConvKind::Pointwise, After::LinearBias) => (vec![outputs, inputs], linear),
            (ConvKind::Pointwise, _) => (vec![outputs, inputs, 1, 1], he(inputs)),
        };
        let vector =
            |name, start, statistic| Parameter { name, shape: vec![outputs], start, statistic };
        let (zero, one) = (Start::Constant(0.0), Start::Constant(1.0));
        let mut all =
            vec![Parameter { name: format!("{name}.weight"), shape, start, statistic: false }];
        match &self.after {
            After::Bias => all.push(vector(format!("{name}.bias"), zero, false)),
            After::LinearBias => all.push(vector(format!("{name}.bias"), linear, false)),
            After::Norm(norm) => all.extend([
                vector(format!("{norm}.weight"), one, false),
                vector(format!("{norm}.bias"), zero, false),
                vector(format!("{norm}.running_mean"), zero, true),
                vector(format!("{norm}.running_var"), one, true),
            ]),
        }
        all
    }

    pub fn apply(
        &self,
        graph: &mut Graph,
        scope: Scope,
        input: View,
        residual: Option<View>,
    ) -> View {
        let Scope { layout, param_buffer, mode } = scope;
        let offset = |name: &str, part: &str| layout.offset(&format!("{name}.{part}"));
        let affine = match &self.after {
            After::Norm(norm) => Affine::Folded(Norm {
                param_buffer,
                affine: offset(norm, "weight"),
                running: offset(norm, "running_mean"),
            }),
            After::Bias | After::LinearBias => {
                Affine::Bias(param_buffer.at(offset(&self.name, "bias")))
            }
        };
        let conv = Conv {
            filter: self.filter,
            channels: self.outputs.next_multiple_of(4),
            weights: param_buffer.at(offset(&self.name, "weight")),
            affine,
            activation: self.activation,
            residual,
        };
        graph.names.push((conv.weights, self.name.clone()));
        graph.conv(input, conv, mode)
    }
}
