//! A dispatch as data, before it has buffers or a pipeline.

use crate::kernels::gpu::shader::Shader;
use crate::kernels::gpu::shader::specialise::Specialisation;
use crate::kernels::graph::{ParamBuffer, Tensor};

/// As in `shaders/common/thread.wgsl`.
pub const FOLD: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    /// One chunk of a tensor.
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
    /// A workgroup's threads across and down.
    Block([usize; 2]),
}

/// Constants, parameters and bindings go by the names that the shader gives them.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub shader: Shader,
    pub params: Vec<(&'static str, u32)>,
    pub bindings: Vec<(&'static str, Resource)>,
    /// The words of the storage buffer `jobs`, if the shader has one.
    pub jobs: Vec<i32>,
    pub groups: usize,
    /// The channels that a thread treats as one number.
    pub width: usize,
    /// At most how many loop iterations one thread runs.
    pub loops: usize,
    pub cost: Cost,
    /// The first op of the step that it belongs to.
    pub op: usize,
}

impl Dispatch {
    pub fn new(file: &'static str) -> Self {
        Self::entry(file, "main")
    }

    pub fn entry(file: &'static str, entry: &'static str) -> Self {
        Self {
            shader: Shader { file, entry, given: Specialisation::default() },
            params: Vec::new(),
            bindings: Vec::new(),
            jobs: Vec::new(),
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

    /// Narrows a vec4 to 1, 2 or 4 channels. Call it before any option that counts vec4s.
    pub fn vector_width(&mut self, channels: usize) -> &mut Self {
        self.width = channels;
        self.alias("V_BITS", ["i32", "vec2i", "vec4i"][channels / 2]);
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
            Threads::Block([threads_x, threads_y]) => {
                self.constant("WORKGROUP", threads_x * threads_y).constant("THREADS_X", threads_x);
                rows.div_ceil(threads_y) * (columns / threads_x)
            }
        };
    }

    /// One thread for each of `items` in each of `samples`, which are the grid's columns.
    pub fn each(&mut self, items: usize, samples: usize, workgroup: usize) {
        self.grid(items, samples, Threads::Block([1, workgroup]));
        self.shader.given.sizes.remove("grid.columns");
    }

    /// The workgroups along three axes, none longer than `limit`.
    pub fn folded(&self, limit: u32) -> Option<[u32; 3]> {
        let (groups, side) = (u32::try_from(self.groups).ok()?, FOLD.min(limit));
        let rows = groups.div_ceil(side);
        let axes = if groups <= limit {
            [groups, 1, 1]
        } else {
            [side, rows.min(side), rows.div_ceil(side)]
        };
        (axes[2] <= limit).then_some(axes)
    }
}
