//! A simulated recording of the paper's fleet, before it is drawn.

use super::defect::Defect;
use super::scene::Scene;
use crate::data::Sequence;
use crate::kernels::Random;

/// A simulated recording that has not been drawn yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Simulated {
    pub(super) seed: u64,
    pub(super) set: &'static str,
    pub(super) site: usize,
    pub(super) number: usize,
    pub(super) defect: Option<Defect>,
}

impl Simulated {
    /// A unique file stem that says nothing of the class.
    pub fn name(&self) -> String {
        format!("simulated-{}-{}-{}-{:04}", self.set, self.seed, self.site + 1, self.number)
    }

    /// Its instrument, noise and defect.
    pub fn scene(&self) -> Scene {
        let random = &mut Random::new(self.seed).named(&self.name());
        Scene::at_site(self.site, self.defect.as_slice(), random)
    }

    /// Draws it.
    pub fn sequence(&self) -> Sequence {
        self.scene().sequence()
    }
}
