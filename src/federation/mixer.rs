//! The global model, and Eq. 4 on it.

use crate::error::Result;
use crate::kernels::{Array, Executor, Graph, Op, Program};

pub struct Mixer<'a> {
    executor: &'a dyn Executor,
    pub global: Array,
    alpha: Array,
    program: Box<dyn Program>,
}

impl<'a> Mixer<'a> {
    /// The global model begins as `start`, and every update arrives in `update`.
    pub fn new(executor: &'a dyn Executor, start: &[f32], update: &Array) -> Result<Self> {
        let (global, alpha) = (executor.upload(start)?, executor.zeros(1)?);
        let mut graph = Graph::default();
        let op = Op::Mix {
            global: graph.param_buffer(global.len),
            update: graph.param_buffer(global.len),
            alpha: graph.param_buffer(1),
        };
        graph.ops.push(op);
        let program = executor.compile(&graph, &[&global, update, &alpha], 1)?;
        Ok(Self { executor, global, alpha, program })
    }

    /// The old global model keeps the weight `alpha`.
    pub fn mix(&mut self, alpha: f64) -> Result<()> {
        self.executor.write(&self.alpha, 0, &[alpha as f32])?;
        Ok(self.program.run(1)?)
    }
}
