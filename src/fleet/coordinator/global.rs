//! The global model of one phase, as named tensors around the simulation's mixer.

use crate::error::Result;
use crate::federation::{Mixer, Phase};
use crate::fleet::protocol::Offer;
use crate::kernels::{Array, Cpu, Executor, Weights};
use crate::run::Settings;

pub struct Global {
    pub weights: Weights,
    mixer: Mixer<'static>,
    update: Array,
}

impl Global {
    /// What `phase` trains of the whole network `start`.
    pub fn first_version(
        phase: Phase,
        settings: &Settings,
        model: &Offer,
        start: &Weights,
    ) -> Result<Weights> {
        let layout = phase.recipe(settings, model.input, model.classes.len()).layout();
        Ok(layout.select(start)?)
    }

    /// Eq. 4 treats every value alike, so the tensors simply lie end to end.
    pub fn new(weights: Weights) -> Result<Self> {
        let mut flat: Vec<_> =
            weights.0.values().flat_map(|tensor| &tensor.values).copied().collect();
        flat.resize(flat.len().next_multiple_of(4), 0.0);
        let update = Cpu.zeros(flat.len())?;
        Ok(Self { mixer: Mixer::new(&Cpu, &flat, &update)?, update, weights })
    }

    /// `update` has the same names and shapes.
    pub fn mix(&mut self, update: &Weights, alpha: f64) -> Result<()> {
        let mut offset = 0;
        for tensor in update.0.values() {
            Cpu.write(&self.update, offset, &tensor.values)?;
            offset += tensor.values.len();
        }
        self.mixer.mix(alpha)?;
        let flat = Cpu.read(&self.mixer.global)?;
        let mut rest = &flat[..];
        for tensor in self.weights.0.values_mut() {
            let own;
            (own, rest) = rest.split_at(tensor.values.len());
            tensor.values.copy_from_slice(own);
        }
        Ok(())
    }
}
