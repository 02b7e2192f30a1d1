//! A dispatch as data, before it has buffers or a pipeline.

use super::shader::{Family, Shader};
use super::specialise::Given;
use crate::kernels::graph::{ParamBuffer, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    /// One piece of a tensor.
    Tensor(Tensor, usize),
    ParamBuffer(ParamBuffer),
    /// The table of every batch norm's coefficients.
    Norms,
    /// Partial sums, on their way from a dispatch to those right after it.
    Partials,
}

/// The least that some dispatches must do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// Of tensors, each counted once for a dispatch that reads or writes it.
    pub tensor_bytes: usize,
    pub param_bytes: usize,
    pub multiply_adds: usize,
}

impl Cost {
    pub fn bytes(&self) -> usize {
        self.tensor_bytes + self.param_bytes
    }

    /// In multiply-adds, of which a device does about four while it moves a byte.
    pub fn work(&self) -> usize {
        self.multiply_adds + 4 * self.bytes()
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self {
            tensor_bytes: a.tensor_bytes + b.tensor_bytes,
            param_bytes: a.param_bytes + b.param_bytes,
            multiply_adds: a.multiply_adds + b.multiply_adds,
        })
    }
}

/// How threads lie on a grid; see `shaders/common/grid.wgsl`.
#[derive(Clone, Copy, Debug)]
pub enum Threads {
    /// This many to a workgroup, row by row.
    Flat(usize),
    /// Lanes and bands.
    Block([usize; 2]),
}

/// Constants, parameters and bindings go by the names that the shader gives them.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub shader: Shader,
    pub params: Vec<(&'static str, u32)>,
    pub bindings: Vec<(&'static str, Resource)>,
    pub groups: usize,
    /// The channels of a column.
    pub width: usize,
    /// At most how many loop iterations one thread runs.
    pub loops: usize,
    pub cost: Cost,
    /// The first op of the step that it belongs to.
    pub op: usize,
}

impl Dispatch {
    pub fn new(family: Family) -> Self {
        Self::entry(family, "main")
    }

    pub fn entry(family: Family, entry: &'static str) -> Self {
        Self {
            shader: Shader { family, entry, given: Given::default() },
            params: Vec::new(),
            bindings: Vec::new(),
            groups: 1,
            width: 4,
            loops: 0,
            cost: Cost::default(),
            op: 0,
        }
    }

    pub fn constant(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.shader.given.constants.insert(name, value as i64);
        self
    }

    pub fn flag(&mut self, name: &'static str, on: bool) -> &mut Self {
        self.constant(name, on.into())
    }

    pub fn alias(&mut self, name: &'static str, to: &'static str) -> &mut Self {
        self.shader.given.aliases.insert(name, to);
        self
    }

    pub fn param(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.params.push((name, value as u32));
        self
    }

    /// A parameter that is the same for every batch, and so may be compiled in.
    pub fn size(&mut self, name: &'static str, value: usize) -> &mut Self {
        self.shader.given.sizes.insert(name, value);
        self.param(name, value)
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

    /// Makes a column 1, 2 or 4 channels wide. Call it before any option that counts columns.
    pub fn columns_of(&mut self, channels: usize) -> &mut Self {
        self.width = channels;
        self.constant("WIDTH", channels).alias("V", ["f32", "vec2f", "vec4f"][channels / 2])
    }

    /// One thread for each cell of `rows` × `columns`.
    pub fn grid(&mut self, rows: usize, columns: usize, threads: Threads) {
        self.param("grid.rows", rows).size("grid.columns", columns);
        self.groups = match threads {
            Threads::Flat(workgroup) => {
                self.constant("WORKGROUP", workgroup).flag("FLAT", true);
                (rows * columns).div_ceil(workgroup)
            }
            Threads::Block([lanes, bands]) => {
                self.constant("WORKGROUP", lanes * bands).constant("LANES", lanes);
                rows.div_ceil(bands) * (columns / lanes)
            }
        };
    }

    /// One thread for each of `items` in each of `samples`, which are the grid's columns.
    pub fn each(&mut self, items: usize, samples: usize, workgroup: usize) {
        self.grid(items, samples, Threads::Block([1, workgroup]));
        self.shader.given.sizes.remove("grid.columns");
    }

    /// The workgroups along three axes, none longer than `limit`, with little surplus.
    pub fn folded(&self, limit: u32) -> Option<[u32; 3]> {
        let limit = limit as usize;
        let z = self.groups.div_ceil(limit * limit);
        let y = self.groups.div_ceil(limit * z);
        (z <= limit).then(|| [self.groups.div_ceil(y * z), y, z].map(|axis| axis as u32))
    }
}
