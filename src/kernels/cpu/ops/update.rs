//! Adam, the server's mixing and the control variates, in place on flat parameter buffers.

use itertools::izip;

use super::step::BLOCK_FLOATS;
use crate::kernels::cpu::simd::*;
use crate::kernels::cpu::team::Team;
use crate::kernels::graph::{ADAM_BETAS, ADAM_EPSILON, AdamStep, ControlVariates, ParamBuffer};

fn apart<'a, const N: usize>(
    param_buffers: &'a mut [&mut [f32]],
    which: [ParamBuffer; N],
) -> [&'a mut [f32]; N] {
    param_buffers
        .get_disjoint_mut(which.map(|param_buffer| param_buffer.0))
        .expect("an op's parameter buffers differ")
        .map(|param_buffer| &mut **param_buffer)
}

/// `which` is the weights, their gradients, both moments and the step's numbers.
pub fn adam(
    team: &Team,
    param_buffers: &mut [&mut [f32]],
    which: [ParamBuffer; 5],
    target: Option<ParamBuffer>,
    trained: usize,
) {
    let [weights, gradients, first, second, step] = apart(param_buffers, which);
    let step: AdamStep = bytemuck::cast_slice(step)[0];
    let [weights, gradients, first, second] = [weights, gradients, first, second]
        .map(|param_buffer| param_buffer[..trained].chunks_mut(BLOCK_FLOATS));
    team.each(
        izip!(weights, gradients, first, second).collect(),
        |(weights, gradients, first, second)| {
            widest!(weights.len(), descend(step, weights, gradients, first, second));
        },
    );
    if let Some(target) = target {
        let [target, weights] = apart(param_buffers, [target, which[0]]);
        blend(team, target, weights, |old, new| old + step.target_rate * (new - old));
    }
}

#[inline(always)]
fn descend<S: Simd, V: Vector<S>>(
    simd: S,
    step: AdamStep,
    weights: &mut [f32],
    gradients: &[f32],
    first: &mut [f32],
    second: &mut [f32],
) {
    let [first_beta, second_beta] = ADAM_BETAS;
    let (first_rate, second_rate) =
        (V::splat(simd, (1.0 - first_beta) as f32), V::splat(simd, (1.0 - second_beta) as f32));
    let (rate, decay) = (V::splat(simd, step.rate), V::splat(simd, step.weight_decay));
    let (correction, epsilon) = (V::splat(simd, step.correction), V::splat(simd, ADAM_EPSILON));
    for at in lanes::<S, V>(weights.len()) {
        let (weight, mut mean, mut square): (V, V, V) =
            (get(simd, weights, at), get(simd, first, at), get(simd, second, at));
        let gradient = get::<S, V>(simd, gradients, at) + weight * decay;
        mean = mean + (gradient - mean) * first_rate;
        square = square + (gradient * gradient - square) * second_rate;
        put(weight - mean * rate / (square.sqrt() * correction + epsilon), weights, at);
        put(mean, first, at);
        put(square, second, at);
    }
}

/// `which` is the global model, the update and α.
pub fn mix(team: &Team, param_buffers: &mut [&mut [f32]], which: [ParamBuffer; 3]) {
    let [global, update, alpha] = apart(param_buffers, which);
    let alpha = alpha[0];
    blend(team, global, update, |old, new| alpha * old + (1.0 - alpha) * new);
}

pub fn control_variates(team: &Team, param_buffers: &mut [&mut [f32]], op: ControlVariates) {
    let ControlVariates { global, weights, moments, correction, kept, rate, least } = op;
    let [global, weights, first, second, correction] =
        apart(param_buffers, [global, weights, moments[0], moments[1], correction]);
    let (received, means) = global.split_at(weights.len());
    blend(team, weights, received, |_, new| new);
    let [first, second, correction] =
        [first, second, correction].map(|it| it.chunks_mut(BLOCK_FLOATS));
    let blocks = izip!(means.chunks(BLOCK_FLOATS), first, second, correction).collect();
    team.each(blocks, |(means, first, second, correction)| {
        for (&mean, first, second, correction) in izip!(means, first, second, correction) {
            *correction = kept * *correction + rate * (mean - *first);
            (*first, *second) = (mean, second.max((mean * least).powi(2)));
        }
    });
}

fn blend(team: &Team, old: &mut [f32], new: &[f32], rule: impl Fn(f32, f32) -> f32 + Sync) {
    team.each(
        old.chunks_mut(BLOCK_FLOATS).zip(new.chunks(BLOCK_FLOATS)).collect(),
        |(old, new)| {
            old.iter_mut().zip(new).for_each(|(old, &new)| *old = rule(*old, new));
        },
    );
}
