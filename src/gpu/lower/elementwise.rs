//! The ops whose threads are independent: maps, losses, the optimiser and the input stages.

use super::merge::Parts;
use super::{Lowering, SOFTWARE_WORKGROUP, TALLIED_PIXELS, software_slots};
use crate::gpu::dispatch::{Dispatch, Resource, Threads};
use crate::gpu::shader::{ADAM, AUGMENT, LOSS, MAP, MIX};
use crate::gpu::variants::Variant;
use crate::gpu::variants::sums::Run;
use crate::gpu::variants::window::lanes;
use crate::graph::{ADAM_BETAS, ADAM_EPSILON, Bank, Dropout, Op, Store, Tensor, View};

/// The workgroup of kernels that walk flat memory.
const FLAT: usize = 256;
/// For one sample's loss. MobileNetV3's gradients then lie between about 1e-4 and 1e3.
const LOSS_SCALE: usize = 128;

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

    /// Keeps gradients within f16's range. A power of two changes no rounding in f32, and Adam
    /// divides it out again.
    fn loss_scale(&self) -> f32 {
        let learns = self.graph.ops.iter().any(|op| matches!(op, Op::Adam { .. }));
        let scaled = learns && self.halves.contains(&true);
        if scaled { (LOSS_SCALE * self.piece.batch.next_power_of_two()) as f32 } else { 1.0 }
    }

    /// An entry point of `loss.wgsl`; the first tensor is its input.
    pub(super) fn per_sample(
        &mut self,
        entry: &'static str,
        classes: usize,
        tensors: &[(&'static str, Tensor)],
    ) {
        let columns = self.graph.shape(tensors[0].1).words() / 4;
        let mut dispatch = Dispatch::entry(LOSS, entry);
        for &(name, tensor) in tensors {
            dispatch.bind(name, self.tensor(tensor));
        }
        dispatch.size("columns", columns).param("classes", classes);
        dispatch.float("scale", self.loss_scale() / self.piece.batch as f32);
        dispatch.each(self.piece.samples, 1, 32);
        dispatch.loops = 3 * (columns + 1);
        self.push(dispatch);
    }

    pub(super) fn adam(
        &mut self,
        weights: Bank,
        trained: usize,
        moments: [Bank; 2],
        target: Option<Bank>,
        step: Bank,
    ) {
        let gradients = self.graph.gradients.expect("Adam follows a backward pass");
        let mut dispatch = Dispatch::new(ADAM);
        dispatch.bind("now", Resource::Bank(step)).bind("gradients", Resource::Bank(gradients));
        dispatch.bind("weights", Resource::Bank(weights));
        dispatch.bind("first_moments", Resource::Bank(moments[0]));
        dispatch.bind("second_moments", Resource::Bank(moments[1]));
        if let Some(target) = target {
            dispatch.flag("TARGET", true).bind("target_weights", Resource::Bank(target));
        }
        dispatch.param("trained", trained / 4).float("epsilon", ADAM_EPSILON);
        dispatch.float("first_rate", (1.0 - ADAM_BETAS[0]) as f32);
        dispatch.float("second_rate", (1.0 - ADAM_BETAS[1]) as f32);
        dispatch.float("unscale", 1.0 / self.loss_scale());
        let len = self.graph.banks[weights.0];
        dispatch.cost.bank_bytes = 4 * (7 * trained + target.map_or(0, |_| 3 * len - trained));
        dispatch.cost.multiply_adds = 6 * trained;
        self.push_flat(dispatch, len / 4, 1);
    }

    pub(super) fn mix(&mut self, global: Bank, update: Bank, alpha: Bank) {
        let mut dispatch = Dispatch::new(MIX);
        dispatch.bind("alpha", Resource::Bank(alpha)).bind("update", Resource::Bank(update));
        dispatch.bind("global", Resource::Bank(global));
        let len = self.graph.banks[global.0];
        (dispatch.cost.bank_bytes, dispatch.cost.multiply_adds) = (12 * len, 2 * len);
        self.push_flat(dispatch, len / 4, 1);
    }

    pub(super) fn augment(
        &mut self,
        entry: &'static str,
        input: (&'static str, Tensor),
        draws: Tensor,
        background: Option<Tensor>,
        output: Tensor,
    ) {
        let shape = self.graph.shape(output);
        let mut dispatch = Dispatch::entry(AUGMENT, entry);
        dispatch.bind(input.0, self.tensor(input.1)).bind("draws", self.tensor(draws));
        dispatch.bind("y", self.tensor(output)).param("words", self.graph.shape(input.1).words());
        if let Some(background) = background {
            dispatch.flag("BACKGROUND", true).bind("background", self.tensor(background));
        }
        dispatch.size("height", shape.height).size("width", shape.width);
        dispatch.loops = if entry == "pattern" { shape.height } else { 0 };
        self.push_flat(dispatch, shape.pixels(), self.piece.samples);
    }

    fn push_flat(&mut self, mut dispatch: Dispatch, threads: usize, samples: usize) {
        dispatch.each(threads, samples, FLAT);
        self.push(dispatch);
    }
}
