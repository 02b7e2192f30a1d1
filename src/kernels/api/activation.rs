//! Hard-swish and the other activations by themselves.

use wgpu::BufferSlice;

use super::compile::{Kernel, Kernels};
use super::operands::{KernelError, in_fours};
use crate::kernels::graph::{Activation, Graph, Op, Shape, Store, View};

fn activated(activation: Activation, len: usize) -> Result<(Graph, View), KernelError> {
    in_fours(len)?;
    let mut graph = Graph::default();
    let view = View { activation, ..graph.tensor(Shape::new(len / 4, 1, 4)).into() };
    Ok((graph, view))
}

fn map(input: View, store: Store) -> Op {
    Op::Map { input: Some(input), spread: None, dropout: None, store }
}

impl Kernels {
    /// Overwrites `output` with the activation of `len` floats, a multiple of four.
    pub fn activation(
        &self,
        activation: Activation,
        len: usize,
        input: BufferSlice,
        output: BufferSlice,
    ) -> Result<Kernel, KernelError> {
        let (mut graph, x) = activated(activation, len)?;
        let y = graph.like(x.tensor);
        graph.ops.push(map(x, y.into()));
        let operands = [x.tensor.bind(input).named("input"), y.bind(output).named("output")];
        self.compile(&graph, 1, &operands)
    }

    /// Overwrites `input_gradient` with `output_gradient` times the activation's slope at `input`.
    /// At the corners the slope is that of PyTorch 2.7 and later.
    pub fn activation_backward(
        &self,
        activation: Activation,
        len: usize,
        input: BufferSlice,
        output_gradient: BufferSlice,
        input_gradient: BufferSlice,
    ) -> Result<Kernel, KernelError> {
        let (mut graph, x) = activated(activation, len)?;
        let (dy, dx) = (graph.like(x.tensor), graph.like(x.tensor));
        graph.ops.push(map(dy.into(), Store { through: Some(x), ..dx.into() }));
        let operands = [
            x.tensor.bind(input).named("input"),
            dy.bind(output_gradient).named("output_gradient"),
            dx.bind(input_gradient).named("input_gradient"),
        ];
        self.compile(&graph, 1, &operands)
    }
}
