//! The ops of an inference graph as ONNX nodes, in NCHW order.

use std::collections::HashMap;

use itertools::iproduct;

use super::protocol::{self, Attribute};
use crate::kernels::{
    Activation, Affine, Graph, NORM_EPSILON, Op, Param, Store, Tensor, View, Window,
};

pub struct Layers<'a> {
    pub onnx: &'a mut protocol::Graph,
    pub graph: &'a Graph,
    /// The graph's one parameter buffer.
    pub param_buffer: &'a [f32],
    /// Each tensor so far, by its name in `onnx`.
    pub names: HashMap<Tensor, String>,
}

impl Layers<'_> {
    pub fn translate(&mut self, op: &Op) {
        let (output, name) = match *op {
            Op::Pointwise { input, weights, store } => {
                let window = Window { size: 1, stride: 1 };
                (store.output, self.convolve(input, weights, window, 1, store))
            }
            Op::Depthwise { input, weights, window, store } => {
                let groups = self.graph.shape(input.tensor).channels;
                (store.output, self.convolve(input, weights, window, groups, store))
            }
            Op::Pool { input, output } => {
                let input = self.load(input);
                (output, self.onnx.add("GlobalAveragePool", &[&input], []))
            }
            _ => unreachable!("a network that does not learn has only convolutions and pools"),
        };
        self.names.insert(output, name);
    }

    fn load(&mut self, view: View) -> String {
        let values = self.activate(self.names[&view.tensor].clone(), view.activation);
        let Some(gate) = view.gate else { return values };
        let gate = self.activate(self.names[&gate].clone(), Activation::HardSigmoid);
        self.onnx.add("Mul", &[&values, &gate], [])
    }

    fn convolve(
        &mut self,
        input: View,
        weights: Param,
        Window { size, stride }: Window,
        groups: usize,
        store: Store,
    ) -> String {
        let [inputs, outputs] = [input.tensor, store.output].map(|t| self.graph.shape(t).channels);
        let (depth, param_buffer) = (inputs / groups, &self.param_buffer[weights.offset..]);
        let values = iproduct!(0..outputs, 0..depth * size * size)
            .map(|(output, rest)| param_buffer[rest * outputs + output]);
        let weights = self.onnx.floats(&[outputs, depth, size, size], values.collect());
        let mut operands = vec![self.load(input), weights];
        let mut vector =
            |at: usize| self.onnx.floats(&[outputs], self.param_buffer[at..][..outputs].into());
        let mut norm = None;
        match store.affine {
            Affine::None => {}
            Affine::Bias(bias) => operands.push(vector(bias.offset)),
            Affine::Folded(at) => {
                let offsets = [at.affine, at.affine + outputs, at.running, at.running + outputs];
                norm = Some(offsets.map(vector));
            }
        }
        let attributes = [
            Attribute::ints("strides", &[stride; 2]),
            Attribute::ints("pads", &[size / 2; 4]),
            Attribute::int("group", groups),
        ];
        let operands: Vec<_> = operands.iter().map(String::as_str).collect();
        let mut x = self.onnx.add("Conv", &operands, attributes);
        if let Some([scale, shift, mean, variance]) = &norm {
            let epsilon = Attribute::float("epsilon", NORM_EPSILON);
            x = self.onnx.add("BatchNormalization", &[&x, scale, shift, mean, variance], [epsilon]);
        }
        let x = self.activate(x, store.activation);
        store.add.into_iter().fold(x, |x, add| self.onnx.add("Add", &[&x, &self.names[&add]], []))
    }

    fn activate(&mut self, x: String, activation: Activation) -> String {
        match activation {
            Activation::Identity => x,
            Activation::Relu => self.onnx.add("Relu", &[&x], []),
            Activation::HardSwish => self.onnx.add("HardSwish", &[&x], []),
            Activation::HardSigmoid => {
                self.onnx.add("HardSigmoid", &[&x], [Attribute::float("alpha", 1.0 / 6.0)])
            }
        }
    }
}
