//! The dispatches of `map.wgsl`.

use super::tiles::MapTile;
use crate::kernels::gpu::depthwise::tiles::threads_x;
use crate::kernels::gpu::dispatch::{Dispatch, Threads};
use crate::kernels::gpu::merge::Parts;
use crate::kernels::gpu::planner::lowering::{
    Lowering, PIXELS_PER_STATS, SOFTWARE_WORKGROUP, software_slots,
};
use crate::kernels::gpu::planner::variant::Variant;
use crate::kernels::graph::{Dropout, Store, Tensor, View};

impl Lowering<'_> {
    pub fn map(
        &mut self,
        variant: Variant,
        input: Option<View>,
        spread: Option<Tensor>,
        dropout: Option<Dropout>,
        store: Store,
    ) {
        let (pixels, vec4s) = (self.pixels(store.output), self.vec4s(store.output));
        let mut dispatch = Dispatch::new("map.wgsl");
        dispatch.flag("INPUT", input.is_some());
        if let Some(input) = input {
            self.load(&mut dispatch, input);
        }
        if let Some(spread) = spread {
            dispatch.flag("SPREAD", true).bind("spread", self.tensor(spread));
        }
        if let Some(Dropout { rate, seeds }) = dropout {
            dispatch
                .flag("DROPOUT", true)
                .bind("seeds", self.tensor(seeds))
                .float("drop_rate", rate);
        }
        let most_rows = pixels * self.chunk.capacity;
        let (run, threads, threads_y) = if let Variant::Map(MapTile(run)) = variant {
            let threads_x = threads_x(vec4s, 4);
            let threads_y = MapTile::WORKGROUP / threads_x;
            dispatch.flag("MERGED", true).constant("UNROLL", run.min(4));
            dispatch.constant(
                "WORKGROUP_MEMORY",
                if self.graph.leaves_stats(store) { 3 * threads_x * threads_y } else { 1 },
            );
            (run, Threads::Block([threads_x, threads_y]), threads_y)
        } else {
            let slots = software_slots(most_rows, vec4s, PIXELS_PER_STATS..=64);
            (most_rows.div_ceil(slots), Threads::Flat(SOFTWARE_WORKGROUP), 1)
        };
        let runs = pixels.div_ceil(run);
        dispatch.size("pixels", pixels).size("runs", runs);
        dispatch.grid(runs * self.chunk.samples, vec4s, threads);
        dispatch.loops = run + threads_y;
        let [count, most] = [self.chunk.samples, self.chunk.capacity]
            .map(|samples| (runs * samples).div_ceil(threads_y));
        self.push_storing(dispatch, store, Parts { count, most });
    }
}
