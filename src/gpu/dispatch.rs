//! A dispatch as data, before it has buffers or a pipeline.

use super::shader::{Family, Shader};
use crate::graph::{Bank, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    /// One piece of a tensor.
    Tensor(Tensor, usize),
    Bank(Bank),
    /// The table of every batch norm's coefficients.
    Norms,
    /// Partial sums, on their way from a dispatch to those right after it.
    Partials,
}

/// Constants, parameters and bindings go by the names that the shader gives them.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub shader: Shader,
    pub params: Vec<(&'static str, u32)>,
    pub bindings: Vec<(&'static str, Resource)>,
    pub groups: usize,
    /// At most how many loop iterations one thread runs.
    pub loops: usize,
    /// About how many multiply-adds the whole dispatch costs.
    pub work: usize,
}

impl Dispatch {
    pub fn new(family: Family) -> Self {
        Self::entry(family, "main")
    }

    pub fn entry(family: Family, entry: &'static str) -> Self {
        let shader = Shader { family, entry, constants: Vec::new() };
        Self { shader, params: Vec::new(), bindings: Vec::new(), groups: 1, loops: 0, work: 0 }
    }

    pub fn constant(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.shader.constants.push((name, value as i64));
        self
    }

    pub fn flag(&mut self, name: &'static str, on: bool) -> &mut Self {
        self.constant(name, on.into())
    }

    pub fn param(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.params.push((name, value as u32));
        self
    }

    pub fn float(&mut self, name: &'static str, value: f32) -> &mut Self {
        self.params.push((name, value.to_bits()));
        self
    }

    pub fn bind(&mut self, name: &'static str, resource: Resource) -> &mut Self {
        if !self.bindings.contains(&(name, resource)) {
            self.bindings.push((name, resource));
        }
        self
    }

    /// One thread for each cell of `rows` × `columns`; see `shaders/common/grid.wgsl`.
    pub fn grid(&mut self, rows: usize, columns: usize, workgroup: usize, lanes_on_rows: bool) {
        self.constant("WORKGROUP", workgroup).flag("LANES_ON_ROWS", lanes_on_rows);
        self.param("grid.rows", rows).param("grid.columns", columns);
        self.groups = if lanes_on_rows {
            rows.div_ceil(workgroup) * columns
        } else {
            (rows * columns).div_ceil(workgroup)
        };
    }

    /// The workgroups along three axes, none longer than `limit`, with little surplus.
    pub fn folded(&self, limit: u32) -> Option<[u32; 3]> {
        let limit = limit as usize;
        let z = self.groups.div_ceil(limit * limit);
        let y = self.groups.div_ceil(limit * z);
        (z <= limit).then(|| [self.groups.div_ceil(y * z), y, z].map(|axis| axis as u32))
    }
}
