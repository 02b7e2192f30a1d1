//! The shared load and store options; see `shaders/common/load.wgsl` and `store.wgsl`.

use super::lowering::Lowering;
use crate::kernels::gpu::dispatch::{Dispatch, Resource};
use crate::kernels::gpu::target::Precision;
use crate::kernels::graph::{Affine, Gradient, NORM_EPSILON, Store, Tensor, View};

impl Lowering<'_> {
    pub fn norm_start(&mut self, tensor: Tensor) -> usize {
        let vec4s = self.vec4s(tensor);
        *self.norm_starts.entry(tensor).or_insert_with(|| {
            self.norms += vec4s;
            self.norms - vec4s
        })
    }

    /// Lets a software driver move the tensors in pairs; see `shaders/common/pairs.wgsl`.
    fn in_pairs(&self, dispatch: &mut Dispatch) {
        if self.target.is_software() && self.target.int64 && self.target.precision == Precision::F32
        {
            dispatch.flag("PAIRED", true).alias("PAIR", "u64");
            dispatch.alias("STORED", "vec2<u64>").alias("UNPACK", "unpack_pairs");
            dispatch.alias("PACK", "pack_pairs");
        }
    }

    pub fn load(&mut self, dispatch: &mut Dispatch, view: View) {
        self.in_pairs(dispatch);
        dispatch.bind("x", self.tensor(view.tensor));
        dispatch.constant("X_ACTIVATION", view.activation as usize);
        if view.norm.is_some() {
            dispatch.flag("X_NORM", true).bind("norms", Resource::Norms);
            dispatch.param("load.x_norm", self.norm_start(view.tensor));
        }
        if let Some(gate) = view.gate {
            dispatch.flag("X_GATE", true).bind("gate", self.tensor(gate));
        }
    }

    pub fn load_gradient(&mut self, dispatch: &mut Dispatch, gradient: Gradient) {
        self.in_pairs(dispatch);
        dispatch.bind("dy", self.tensor(gradient.tensor));
        if let Some(normed) = gradient.normed {
            dispatch.flag("DY_NORM", true).bind("norms", Resource::Norms);
            dispatch.param("load.dy_norm", self.norm_start(normed));
            if self.graph.frozen_norms {
                dispatch.flag("DY_FROZEN", true);
            } else {
                dispatch.bind("z", self.tensor(normed));
            }
        }
    }

    pub fn store(&mut self, dispatch: &mut Dispatch, store: Store) {
        self.in_pairs(dispatch);
        let width = dispatch.width;
        dispatch.bind("y", self.tensor(store.output));
        dispatch.size("store.vec4s", self.graph.shape(store.output).channels / width);
        dispatch.constant("Y_ACTIVATION", store.activation as usize);
        let backward = store.through.is_some() || self.graph.ops[self.index].output().is_none();
        dispatch.flag("SATURATE", backward && self.halves[store.output.0]);
        match store.affine {
            Affine::None => {}
            Affine::Bias(bias) => {
                dispatch
                    .flag("BIAS", true)
                    .bind("weights", Resource::ParamBuffer(bias.param_buffer));
                dispatch.param("store.offsets.affine", bias.offset / width);
            }
            Affine::Folded(norm) => {
                dispatch
                    .flag("FOLDED", true)
                    .bind("weights", Resource::ParamBuffer(norm.param_buffer));
                dispatch.param("store.offsets.affine", norm.affine / width);
                dispatch.param("store.offsets.running", norm.running / width);
                dispatch.float("store.epsilon", NORM_EPSILON);
            }
        }
        if let Some(addend) = store.add {
            dispatch.flag("ADD", true).bind("addend", self.tensor(addend));
        }
        if let Some(view) = store.through {
            dispatch.flag("THROUGH", true).constant("THROUGH_ACTIVATION", view.activation as usize);
            dispatch.bind("source", self.tensor(view.tensor));
            if view.norm.is_some() {
                dispatch.flag("THROUGH_NORM", true).bind("norms", Resource::Norms);
                dispatch.param("store.source_norm", self.norm_start(view.tensor));
            }
        }
        if self.graph.leaves_stats(store) {
            dispatch.flag("STATISTICS", store.statistics.is_some());
            dispatch
                .bind("partials", Resource::Partials)
                .param("store.stats", 4 * self.first_partial / width);
        }
    }
}
