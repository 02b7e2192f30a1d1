//! Element-wise maps.

use super::merge::Parts;
use super::{Lowering, SOFTWARE_WORKGROUP, TALLIED_PIXELS, software_slots};
use crate::kernels::gpu::dispatch::{Dispatch, Threads};
use crate::kernels::gpu::shader::MAP;
use crate::kernels::gpu::variants::Variant;
use crate::kernels::gpu::variants::sums::Run;
use crate::kernels::gpu::variants::window::lanes;
use crate::kernels::graph::{Dropout, Store, Tensor, View};

impl Lowering<'_> {
    pub(super) fn map(
        &mut self,
        variant: Variant,
        input: Option<View>,
        spread: Option<Tensor>,
        dropout: Option<Dropout>,
        store: Store,
    ) {
        let (pixels, columns) = (self.pixels(store.output), self.columns(store.output));
        let mut dispatch = Dispatch::new(MAP);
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
        let most_rows = pixels * self.piece.capacity;
        let (run, threads, bands) = if let Variant::Run(Run(run)) = variant {
            let lanes = lanes(columns, 4);
            let bands = Run::WORKGROUP / lanes;
            dispatch.flag("MERGED", true).constant("UNROLL", run.min(4));
            dispatch
                .constant("STASH", if store.needs_whole_batch() { 3 * lanes * bands } else { 1 });
            (run, Threads::Block([lanes, bands]), bands)
        } else {
            let slots = software_slots(most_rows, columns, TALLIED_PIXELS..=64);
            (most_rows.div_ceil(slots), Threads::Flat(SOFTWARE_WORKGROUP), 1)
        };
        let runs = pixels.div_ceil(run);
        dispatch.size("pixels", pixels).size("runs", runs);
        dispatch.grid(runs * self.piece.samples, columns, threads);
        dispatch.loops = run + bands;
        let [count, most] = [self.piece.samples, self.piece.capacity]
            .map(|samples| (runs * samples).div_ceil(bands));
        self.push_storing(dispatch, store, Parts { count, most });
    }
}
