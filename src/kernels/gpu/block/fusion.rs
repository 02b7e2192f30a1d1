//! Finds an inverted residual block that one kernel can do.

use crate::kernels::graph::{Affine, Graph, Norm, Op, Param, Store, Tensor, View, Window};

/// A convolution that ends in a fixed batch norm.
#[derive(Clone, Copy, Debug)]
pub struct Folded {
    pub weights: Param,
    pub norm: Norm,
    pub store: Store,
}

impl Folded {
    fn new(weights: Param, store: Store) -> Option<Self> {
        let Affine::Folded(norm) = store.affine else { return None };
        (!store.needs_whole_batch() && store.through.is_none()).then_some(Self {
            weights,
            norm,
            store,
        })
    }
}

/// What `block.wgsl` does: an expansion or the stem, a depthwise convolution, and what may follow.
#[derive(Clone, Copy, Debug)]
pub struct FusedBlock {
    pub input: Tensor,
    pub stem: bool,
    pub expand: Folded,
    pub window: Window,
    pub filter: Folded,
    pub project: Option<Folded>,
    /// The output of a pool that comes next.
    pub pooled: Option<Tensor>,
}

impl FusedBlock {
    pub fn at(graph: &Graph, index: usize) -> Option<Self> {
        const STEM: Window = Window { size: 3, stride: 2 };
        let [first, Op::Depthwise { input: wide, weights, window, store }, rest @ ..] =
            &graph.ops[index..]
        else {
            return None;
        };
        let (input, stem, expand) = match *first {
            Op::Pointwise { input, weights, store } => (input, false, Folded::new(weights, store)?),
            Op::Depthwise { input, weights, window: STEM, store }
                if graph.shape(input.tensor).channels == 1 =>
            {
                (input, true, Folded::new(weights, store)?)
            }
            _ => return None,
        };
        let (filter, param_buffer) = (Folded::new(*weights, *store)?, weights.param_buffer);
        let passes_on = |from: Store, to: View| {
            to == from.output.into() && from.add.is_none() && graph.is_private(from.output)
        };
        let fits =
            input.is_plain() && expand.weights.param_buffer == param_buffer && store.add.is_none();
        let (project, pooled) = match rest.first() {
            Some(&Op::Pointwise { input, weights, store: last })
                if weights.param_buffer == param_buffer =>
            {
                (Folded::new(weights, last).filter(|_| passes_on(*store, input)), None)
            }
            Some(&Op::Pool { input, output }) if input == store.output.into() => {
                (None, Some(output))
            }
            _ => (None, None),
        };
        let (input, window) = (input.tensor, *window);
        (fits && passes_on(expand.store, *wide)).then_some(Self {
            input,
            stem,
            expand,
            window,
            filter,
            project,
            pooled,
        })
    }
}
