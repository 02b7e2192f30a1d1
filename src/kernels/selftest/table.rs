//! The cases. A layer under test lies between others, so that a lost gradient shows.

use super::case::Case;
use crate::kernels::graph::Activation::{HardSigmoid, HardSwish, Identity, Relu};
use crate::kernels::graph::ConvKind::{Depthwise, Pointwise};
use crate::kernels::graph::*;

const MODES: [Mode; 2] = [Mode::Train, Mode::Fixed];

impl Case {
    /// Cases whose samples take at most 16 KiB each.
    pub fn table() -> Vec<Case> {
        let mut cases = Vec::new();
        for (size, stride) in [(3, 1), (3, 2), (5, 1), (5, 2)] {
            for (height, width, channels) in
                [(4, 4, 4), (5, 6, 24), (6, 6, 4), (1, 1, 24), (13, 9, 24)]
            {
                let shape = Shape::new(height, width, channels);
                cases.push(depthwise(shape, Window { size, stride }, Mode::Train));
            }
            cases.push(depthwise(Shape::new(13, 9, 24), Window { size, stride }, Mode::Fixed));
        }
        for mode in MODES {
            cases.extend([stem(17, 30, mode), block(7, 9, mode), block(8, 8, mode), linear(mode)]);
        }
        cases.extend([stem(17, 30, Mode::Train), block(7, 9, Mode::Train)].map(frozen));
        cases.extend([separable(45, 38), separable(13, 16)]);
        cases.extend([1, 3, 257].map(classifier));
        cases.extend([
            embedding(),
            regression(),
            adam(4 * 1029, true),
            adam(4 * 1029, false),
            Case::mix(4 * 1029),
            control_variates(4 * 1029),
            augment_sequence(Shape::new(61, 23, 1), 6),
            augment_pattern(Shape::new(61, 23, 1), false, 6),
            augment_pattern(Shape::new(61, 23, 1), true, 6),
        ]);
        cases
    }

    /// Sums on both sides of each size of reduction group, up to more terms than one thread may loop over.
    pub fn long_sums() -> Vec<Case> {
        let pool = |(height, width)| {
            let mut case = Case::new(format!("pool {height}x{width}"), 1);
            let values = case.uniform(height * width * 8, 0.0, 1.0);
            let input = case.given(Shape::new(height, width, 8), values);
            case.graph.pool(input.into());
            case
        };
        let mut cases = Vec::from(
            [(1, 1), (7, 1), (9, 1), (33, 1), (257, 1), (5000, 1), (70_000, 1), (300, 300)]
                .map(pool),
        );
        let mut tall = Case::new("pointwise 9000x1", 16);
        let input = tall.input(Shape::new(9000, 1, 4)).into();
        let x = apply(&mut tall, input, (Pointwise, 4, true, Identity), Mode::Train);
        let pooled = tall.graph.pool(x);
        tall.learn(pooled.into());
        cases.push(tall);
        cases
    }

    /// More workgroups than an axis holds on most devices.
    pub fn folded() -> Case {
        let mut case = Case::new("a dispatch of 65,537 workgroups", 32 * 65_536 + 5);
        let input = case.input(Shape::vector(4));
        case.graph.normalize(input);
        case
    }

    /// What the CPU executor does only at these sizes: chains of layers and gradients over several
    /// bands of a large map, both pointwise gradients at once, every mix of tiles along a row, packed
    /// weights, and a layer with many more channels than rows.
    pub fn cpu_paths() -> Vec<Case> {
        let windows =
            [(3, 1), (3, 2), (5, 1), (5, 2)].map(|(size, stride)| Window { size, stride });
        let expanded = windows.map(|it| depthwise(Shape::new(131, 19, 72), it, Mode::Fixed));
        let mut cases = vec![separable(203, 190), stem(131, 70, Mode::Fixed)];
        cases.extend(expanded);
        for case in &mut cases {
            let outputs = case.graph.ops.iter().flat_map(Op::output);
            case.hidden = outputs.filter(|&tensor| case.graph.is_private(tensor)).collect();
        }
        cases.extend([block(21, 19, Mode::Train), frozen(block(21, 19, Mode::Train))]);
        cases.extend(windows.map(|it| depthwise(Shape::new(301, 5, 72), it, Mode::Train)));
        cases.push(stem(131, 70, Mode::Train));
        let mut first = Case::new("a depthwise layer whose input needs no gradient", 4);
        let input = first.input(Shape::new(5, 9, 12)).into();
        let x = apply(&mut first, input, (Depthwise(windows[1]), 12, true, HardSwish), Mode::Train);
        cases.push(ended(first, x, Mode::Train));
        for (size, stride, width) in itertools::iproduct!([3, 5], [1, 2], [2, 3, 7, 15, 16, 29]) {
            cases.push(depthwise(Shape::new(3, width, 20), Window { size, stride }, Mode::Train));
        }
        for mode in MODES {
            let mut wide = Case::new(format!("few rows {mode:?}"), 6);
            let input = wide.input(Shape::vector(20)).into();
            let x = apply(&mut wide, input, (Pointwise, 100, true, Relu), mode);
            let x = apply(&mut wide, x, (Pointwise, 84, true, HardSwish), mode);
            cases.push(ended(wide, x, mode));
        }
        let mut lone = Case::new("one row, whose columns the threads share", 1);
        let input = lone.input(Shape::vector(200)).into();
        let x = apply(&mut lone, input, (Pointwise, 332, true, HardSwish), Mode::Fixed);
        cases.push(ended(lone, x, Mode::Fixed));
        cases
    }

    pub fn mix(len: usize) -> Case {
        let mut case = Case::new("mix", 1);
        let [global, update] = [(); 2].map(|()| {
            let values = case.uniform(len, -2.0, 2.0);
            case.param_buffer(values)
        });
        let alpha = case.param_buffer(vec![0.9]);
        case.graph.ops.push(Op::Mix { global, update, alpha });
        case
    }
}

/// The layer is (filter, channels, normed, activation).
fn apply(
    case: &mut Case,
    input: View,
    layer: (ConvKind, usize, bool, Activation),
    mode: Mode,
) -> View {
    let conv = case.layer(input, layer.0, layer.1, layer.2, layer.3);
    case.graph.conv(input, conv, mode)
}

fn ended(mut case: Case, output: View, mode: Mode) -> Case {
    if mode == Mode::Train {
        case.learn(output);
    }
    case
}

fn frozen(mut case: Case) -> Case {
    case.graph.frozen_norms = true;
    case.name += " frozen";
    case
}

fn depthwise(shape: Shape, window: Window, mode: Mode) -> Case {
    let mut case = Case::new(format!("depthwise {window:?} {shape:?} {mode:?}"), 6);
    let activation = if window.size == 3 { Relu } else { HardSwish };
    let input = case.input(Shape { channels: 8, ..shape }).into();
    let x = apply(&mut case, input, (Pointwise, shape.channels, true, activation), mode);
    let x = apply(&mut case, x, (Depthwise(window), shape.channels, true, HardSwish), mode);
    ended(case, x, mode)
}

/// The stem, then a block whose residual is the stem's own output, as in MobileNetV3-Large.
fn stem(height: usize, width: usize, mode: Mode) -> Case {
    let mut case = Case::new(format!("stem {height}x{width} {mode:?}"), 6);
    let input = case.input(Shape::new(height, width, 1)).into();
    let stem = apply(
        &mut case,
        input,
        (Depthwise(Window { size: 3, stride: 2 }), 16, true, HardSwish),
        mode,
    );
    let x =
        apply(&mut case, stem, (Depthwise(Window { size: 3, stride: 1 }), 16, true, Relu), mode);
    let project = Conv { residual: Some(stem), ..case.layer(x, Pointwise, 16, true, Identity) };
    let x = case.graph.conv(x, project, mode);
    ended(case, x, mode)
}

/// The stem and two blocks without squeeze-excite, each of which one kernel can do.
fn separable(height: usize, width: usize) -> Case {
    let mut case = Case::new(format!("separable {height}x{width}"), 3);
    let window = |size, stride| Depthwise(Window { size, stride });
    let input = case.input(Shape::new(height, width, 1)).into();
    let first = [(window(3, 2), 8, HardSwish), (window(3, 2), 8, Relu), (Pointwise, 12, Identity)];
    let second = [(Pointwise, 24, Relu), (window(5, 1), 24, HardSwish)];
    let mut chain = |x, layers: &[(ConvKind, usize, Activation)]| {
        let fixed = |x, &(filter, channels, activation)| {
            apply(&mut case, x, (filter, channels, true, activation), Mode::Fixed)
        };
        layers.iter().fold(x, fixed)
    };
    let narrow = chain(input, &first);
    let wide = chain(narrow, &second);
    let project =
        Conv { residual: Some(narrow), ..case.layer(wide, Pointwise, 12, true, Identity) };
    case.graph.conv(wide, project, Mode::Fixed);
    case
}

/// An inverted residual block with squeeze-excite. No tile divides its 28 and 52 channels.
fn block(height: usize, width: usize, mode: Mode) -> Case {
    let mut case = Case::new(format!("block {height}x{width} {mode:?}"), 6);
    let input = case.input(Shape::new(height, width, 4)).into();
    let x = apply(&mut case, input, (Pointwise, 28, true, Identity), mode);
    let narrow = case.graph.stored(x).into();
    let x = apply(&mut case, narrow, (Pointwise, 52, true, HardSwish), mode);
    let wide =
        apply(&mut case, x, (Depthwise(Window { size: 5, stride: 1 }), 52, true, HardSwish), mode);
    let pooled = case.graph.pool(wide).into();
    let squeezed = apply(&mut case, pooled, (Pointwise, 12, false, Relu), mode);
    let gate = Some(apply(&mut case, squeezed, (Pointwise, 52, false, Identity), mode).tensor);
    let project =
        Conv { residual: Some(narrow), ..case.layer(wide, Pointwise, 28, true, Identity) };
    let x = case.graph.conv(View { gate, ..wide }, project, mode);
    ended(case, x, mode)
}

/// Enough rows for the largest tiles, and for a bias's gradient in slices.
fn linear(mode: Mode) -> Case {
    let mut case = Case::new(format!("linear {mode:?}"), 10);
    let input = case.input(Shape::new(29, 7, 12)).into();
    let x = apply(&mut case, input, (Pointwise, 20, false, HardSigmoid), mode);
    let x = apply(&mut case, x, (Pointwise, 8, false, Identity), mode);
    ended(case, x, mode)
}

fn classifier(classes: usize) -> Case {
    let mut case = Case::new(format!("classifier of {classes}"), 7);
    let input = case.input(Shape::vector(8)).into();
    let hidden = apply(&mut case, input, (Pointwise, 12, false, Relu), Mode::Train);
    let seeds = case.input(Shape::vector(1));
    let dropped = case.graph.dropout(hidden, Dropout { rate: 0.3, seeds }).into();
    let padded = classes.next_multiple_of(4);
    let logits =
        apply(&mut case, dropped, (Pointwise, padded, false, Identity), Mode::Train).tensor;
    case.graph.softmax(logits, classes);
    let hot = |at: usize| f32::from(at % padded == (at / padded * 43 + 256) % classes);
    let targets = case.given(Shape::vector(padded), (0..7 * padded).map(hot).collect());
    let losses = case.graph.cross_entropy(logits, classes, targets);
    let total = case.param_buffer(vec![1.0, 2.0, 3.0, 4.0]).at(0);
    case.graph.ops.push(Op::Accumulate { input: losses, total });
    case.backward();
    case
}

fn embedding() -> Case {
    let mut case = Case::new("normalised embedding", 34);
    let input = case.input(Shape::vector(8)).into();
    let x = apply(&mut case, input, (Pointwise, 12, false, Identity), Mode::Train);
    let unit = case.graph.normalize(x.tensor);
    case.learn(unit.into());
    case
}

/// The mean leaves out the last two channels, as it would a layer's padding.
fn regression() -> Case {
    let mut case = Case::new("regression", 5);
    let input = case.input(Shape::vector(8)).into();
    let output = apply(&mut case, input, (Pointwise, 12, false, Identity), Mode::Train).tensor;
    let targets = case.input(Shape::vector(12));
    case.graph.loss(&Rowwise::MSE, output, targets, 10);
    case.backward();
    case
}

pub(super) fn adam(len: usize, with_target: bool) -> Case {
    let mut case = Case::new(format!("adam, target {with_target}"), 1);
    let [weights, gradients, first, second, target] = [-2.0, -2.0, -2.0, 0.0, -2.0].map(|low| {
        let values = case.uniform(len, low, 2.0);
        case.param_buffer(values)
    });
    let step =
        case.param_buffer(bytemuck::cast_slice(&[AdamStep::new(3, 0.1, 0.05, 0.9)]).to_vec());
    case.graph.gradients = Some(gradients);
    let target = with_target.then_some(target);
    case.graph.ops.push(Op::Adam {
        weights,
        trained: len - 4 * 28,
        moments: [first, second],
        target,
        step,
    });
    case
}

pub(super) fn control_variates(len: usize) -> Case {
    let mut case = Case::new("control variates", 1);
    let [global, weights, first, second, correction] = [2 * len, len, len, len, len].map(|len| {
        let values = case.uniform(len, -2.0, 2.0);
        case.param_buffer(values)
    });
    let (moments, kept, rate, least) = ([first, second], 0.9, 0.3, 0.7);
    let op = ControlVariates { global, weights, moments, correction, kept, rate, least };
    case.graph.ops.push(Op::ControlVariates(op));
    case
}

/// Packed bytes, half of them 0.
fn levels(case: &mut Case, count: usize) -> Tensor {
    let shape = Shape::bytes(count);
    let bytes: Vec<_> = case
        .uniform(4 * shape.words() * case.samples, -256.0, 256.0)
        .iter()
        .map(|&v| v as u8)
        .collect();
    case.given(shape, bytemuck::pod_collect_to_vec(&bytes))
}

/// All augmentations together, each alone, and none.
fn draws(case: &mut Case) -> Tensor {
    let none = AugmentParams::NONE;
    let all = [
        none,
        AugmentParams { shift: 22, ..none },
        AugmentParams { scale: 1.2, ..none },
        AugmentParams { crop_start: 0.8, crop_share: 0.2, ..none },
        AugmentParams { noise: 0.003, seed: 7, ..none },
        AugmentParams {
            shift: 5,
            scale: 0.83,
            crop_start: 0.31,
            crop_share: 0.2,
            noise: 0.02,
            seed: u32::MAX - 1,
            mirror: 1,
            weight: 1.5,
            lowest_row: 2,
        },
    ];
    let draws: Vec<_> = all.into_iter().rev().cycle().take(case.samples).collect();
    case.given(Shape::vector(AugmentParams::WORDS), bytemuck::cast_slice(&draws).to_vec())
}

pub(super) fn augment_sequence(shape: Shape, samples: usize) -> Case {
    let mut case = Case::new("augment sequence", samples);
    let (levels, draws) = (levels(&mut case, shape.words()), draws(&mut case));
    let output = case.graph.tensor(shape);
    case.graph.ops.push(Op::AugmentSequence { levels, draws, output });
    case
}

pub(super) fn augment_pattern(shape: Shape, layered: bool, samples: usize) -> Case {
    let name = if layered { "augment pattern over a background" } else { "augment pattern" };
    let mut case = Case::new(name, samples);
    // Small counts, whole and in quarters, so that rounding them is never a close call.
    let shade =
        |pulses: &f32| ((4.0 * pulses).floor() / 4.0).max(0.0).ln_1p() / PATTERN_CYCLES.ln_1p();
    let mut patterns = || {
        let values = case.uniform(samples * shape.words(), -2.0, 9.0).iter().map(shade).collect();
        case.given(shape, values)
    };
    let (pattern, background) = (patterns(), layered.then(patterns));
    let draws = draws(&mut case);
    let output = case.graph.like(pattern);
    case.graph.ops.push(Op::AugmentPattern { pattern, draws, background, output });
    case
}
