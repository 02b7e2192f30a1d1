//! Augmenting a pattern must give what augmenting its sequence gives.

use ssafl::kernels::*;

use crate::GPUS;

const SEQUENCE: Shape = Shape::new(3600, 128, 1);
const PATTERN: Shape = Shape::new(64, 64, 1);

/// Runs the op that `make` builds from (input, draws, output).
fn run(
    input: (Shape, Vec<f32>),
    draw: AugmentParams,
    shape: Shape,
    make: fn([Tensor; 3]) -> Op,
) -> Vec<f32> {
    let mut case = Case::new("route", 1);
    let input = case.given(input.0, input.1);
    let draws =
        case.given(Shape::vector(AugmentParams::WORDS), bytemuck::cast_slice(&[draw]).to_vec());
    let output = case.graph.tensor(shape);
    case.graph.ops.push(make([input, draws, output]));
    case.run(&GPUS[1]).unwrap().tensors[output.0][..shape.words()].to_vec()
}

fn packed(levels: &[u8]) -> (Shape, Vec<f32>) {
    (Shape::bytes(levels.len()), bytemuck::pod_collect_to_vec(levels))
}

fn encode(levels: &[u8]) -> Vec<f32> {
    let mut pattern = vec![0.0; PATTERN.words()];
    gather_pattern(
        &count_levels(levels, SEQUENCE.width),
        SEQUENCE.height,
        PATTERN.width,
        &mut pattern,
    );
    pattern
}

fn augment(levels: &[u8], draw: AugmentParams) -> Vec<f32> {
    run(packed(levels), draw, SEQUENCE, |[levels, draws, output]| Op::AugmentSequence {
        levels,
        draws,
        output,
    })
}

/// The share of the pulses that lie in different cells.
fn distance(a: &[f32], b: &[f32]) -> f32 {
    let pulses = |shade: &f32| 3601f32.powf(*shade) - 1.0;
    a.iter().zip(b).map(|(a, b)| (pulses(a) - pulses(b)).abs()).sum::<f32>()
        / a.iter().map(pulses).sum::<f32>()
}

#[test]
fn both_routes_agree_for_phase_shift_scaling_and_cropping() {
    let mut random = Random::new(3);
    // A steady source in part of the cycle, strong enough for some pulses to clip when scaled.
    let cell = |at: usize| {
        if (20..50).contains(&(at % 128)) { (170.0 + 25.0 * random.normal()) as u8 } else { 0 }
    };
    let levels: Vec<u8> = (0..SEQUENCE.words()).map(cell).collect();
    let (plain, none) = (encode(&levels), AugmentParams::NONE);
    // Only the shift is exact: the sequence is rounded to whole levels, and a crop is a sample.
    for (draw, allowed) in [
        (AugmentParams { shift: 90, ..none }, 1e-5),
        (AugmentParams { scale: 0.8, ..none }, 0.1),
        (AugmentParams { scale: 1.2, ..none }, 0.1),
        (AugmentParams { crop_start: 0.3, crop_share: 0.2, ..none }, 0.03),
    ] {
        let augmented: Vec<_> =
            augment(&levels, draw).iter().map(|value| (value * 255.0).round() as u8).collect();
        let by_sequence = encode(&augmented);
        let halved = AugmentParams { shift: draw.shift / 2, ..draw };
        let by_pattern =
            run((PATTERN, plain.clone()), halved, PATTERN, |[pattern, draws, output]| {
                Op::AugmentPattern { pattern, draws, background: None, output }
            });
        let (apart, moved) = (distance(&by_sequence, &by_pattern), distance(&by_sequence, &plain));
        assert!(
            apart < allowed && moved > 5.0 * allowed,
            "{draw:?}: {apart} apart after moving {moved}"
        );
    }
}

#[test]
fn noise_has_the_variance_of_an_added_and_a_multiplied_gaussian() {
    let noisy = augment(
        &vec![204; SEQUENCE.words()],
        AugmentParams { noise: 1e-5f32.sqrt(), seed: 9, ..AugmentParams::NONE },
    );
    let moment = |power| {
        noisy.iter().map(|&value| (f64::from(value) - 0.8).powi(power)).sum::<f64>()
            / noisy.len() as f64
    };
    assert!(moment(1).abs() < 3e-5);
    approx::assert_relative_eq!(moment(2), 1e-5 * (1.0 + 0.8 * 0.8), max_relative = 0.01);
}
