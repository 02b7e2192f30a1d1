//! The mixture of instruments and forms on which a model learns to know any recording.

use super::defect::Defect;
use super::plot::picture;
use super::sampling::Sampling;
use super::scene::Scene;
use crate::data::Recording;
use crate::kernels::Random;

/// A pattern or a picture of these defects, or of noise alone, and the defects again with the
/// largest pulses first. It is fast enough to feed training.
pub fn sample(defects: &[Defect], random: &mut Random) -> (Recording, Vec<Defect>) {
    // The paper's monitor has a large share, and most of all among overlays: its weak voids and
    // particles are the hardest to find beside another defect.
    let (scene, pictured) = match random.chance(if defects.len() > 1 { 0.4 } else { 0.22 }) {
        true => (Scene::at_any_site(defects, random), 0.2),
        false => (Scene::any(defects, random), 0.55),
    };
    let recording = match random.chance(pictured) {
        true => Recording::Picture(picture(&scene.pattern(), random)),
        false => Recording::Pattern(scene.pattern()),
    };
    (recording, scene.defects())
}
