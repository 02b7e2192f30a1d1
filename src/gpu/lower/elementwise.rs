//! The ops whose threads are independent: maps, losses, the optimiser and the input stages.

use super::{Lowering, TALLIED_PIXELS};
use crate::gpu::dispatch::{Dispatch, Resource};
use crate::gpu::shader::{ADAM, AUGMENT, ENCODE, LOSS, MAP, MIX};
use crate::graph::{ADAM_BETAS, ADAM_EPSILON, Bank, Dropout, LEVELS, Store, Tensor, View};

/// The workgroup of kernels that walk flat memory.
const FLAT: usize = 256;

impl Lowering<'_> {
    pub(super) fn map(
        &mut self,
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
        let run =
            most_rows.div_ceil(self.slots(most_rows, columns, TALLIED_PIXELS..=64)).min(pixels);
        let runs = pixels.div_ceil(run);
        let slots = runs * self.piece.samples;
        dispatch.param("pixels", pixels).param("run", run).param("runs", runs);
        dispatch.grid(slots, columns, self.tuning.workgroup(), false);
        dispatch.loops = run;
        self.push_storing(dispatch, store, slots);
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
        dispatch.param("columns", columns).param("classes", classes);
        dispatch.float("scale", 1.0 / self.piece.batch as f32);
        dispatch.grid(self.piece.samples, 1, 32, true);
        dispatch.loops = 3 * (columns + 1);
        self.dispatches.push(dispatch);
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
        self.push_flat(dispatch, self.graph.banks[weights.0] / 4, 1);
    }

    pub(super) fn mix(&mut self, global: Bank, update: Bank, alpha: Bank) {
        let mut dispatch = Dispatch::new(MIX);
        dispatch.bind("alpha", Resource::Bank(alpha)).bind("update", Resource::Bank(update));
        dispatch.bind("global", Resource::Bank(global));
        self.push_flat(dispatch, self.graph.banks[global.0] / 4, 1);
    }

    pub(super) fn augment(
        &mut self,
        entry: &'static str,
        input: (&'static str, Tensor),
        draws: Tensor,
        output: Tensor,
    ) {
        let shape = self.graph.shape(output);
        let mut dispatch = Dispatch::entry(AUGMENT, entry);
        dispatch.bind(input.0, self.tensor(input.1)).bind("draws", self.tensor(draws));
        dispatch.bind("y", self.tensor(output)).param("words", self.graph.shape(input.1).words());
        dispatch.param("height", shape.height).param("width", shape.width);
        dispatch.loops = if entry == "pattern" { shape.height } else { 0 };
        self.push_flat(dispatch, shape.pixels(), self.piece.samples);
    }

    pub(super) fn encode(&mut self, levels: Tensor, cycles: usize, counts: Tensor, output: Tensor) {
        let (shape, phases) = (self.graph.shape(output), self.graph.shape(counts).width);
        let words = self.graph.shape(levels).words();
        let cell = (2 * LEVELS / shape.height + 2) * (phases / shape.width + 3);
        for (entry, binding, threads, loops) in [
            ("clear", None, LEVELS * phases, 0),
            ("count", Some(("levels", levels)), words, 4),
            ("gather", Some(("y", output)), shape.pixels(), cell),
        ] {
            let mut dispatch = Dispatch::entry(ENCODE, entry);
            dispatch.bind("counts", self.tensor(counts));
            if let Some((name, tensor)) = binding {
                dispatch.bind(name, self.tensor(tensor));
            }
            dispatch.param("cycles", cycles).param("phases", phases).param("words", words);
            dispatch.param("height", shape.height).param("width", shape.width);
            dispatch.loops = loops;
            self.push_flat(dispatch, threads, self.piece.samples);
        }
    }

    fn push_flat(&mut self, mut dispatch: Dispatch, threads: usize, samples: usize) {
        dispatch.grid(threads, samples, FLAT, true);
        dispatch.work = 256 * threads * samples;
        self.dispatches.push(dispatch);
    }
}
