//! Ways in which kernels on wgpu are known to go wrong. Long loops, folding, splitting, strided
//! edges and odd lengths are cases of the table; dropped work is tested beside the device.

use approx::assert_relative_eq;
use ssafl::kernels::*;
use ssafl::wgpu::{Features, Limits};

use crate::table::check;
use crate::{FAMILIES, executors, open};

/// A pointwise layer that passes four channels on unchanged, in training.
fn identity(case: &mut Case, values: Vec<f32>, normed: bool, activation: Activation) -> View {
    let input = case.given(Shape::new(values.len() / 4 / case.samples, 1, 4), values).into();
    let conv = case.layer(input, ConvKind::Pointwise, 4, normed, activation);
    let weights = &mut case.param_buffers[0][conv.weights.offset..][..if normed { 16 } else { 20 }];
    weights.iter_mut().enumerate().for_each(|(at, weight)| *weight = f32::from(at % 5 == 0));
    case.graph.conv(input, conv, Mode::Train)
}

/// The variance that a training step mixed into the running one, for each channel.
fn batch_variance(samples: usize, values: Vec<f32>, executor: &dyn Executor) -> Vec<f32> {
    let mut case = Case::new("variance", samples);
    let at = identity(&mut case, values, true, Activation::Identity).norm.unwrap().running + 4;
    case.param_buffers[0][at..at + 4].fill(0.0);
    check(&case, executor).param_buffers[0][at..at + 4].iter().map(|mixed| mixed * 10.0).collect()
}

#[test]
fn variance_survives_a_large_mean_and_a_constant_channel() {
    let values =
        (0..4000).flat_map(|at| [1e4 + if at % 7 < 3 { 0.5 } else { -0.5 }, 1e4, 0.0, -0.1]);
    for executor in executors() {
        let variance = batch_variance(4, values.clone().collect(), executor);
        assert_relative_eq!(variance[0], 12.0 / 49.0, max_relative = 2e-3);
        assert_eq!(variance[1..], [0.0; 3]);
    }
}

#[test]
fn the_running_variance_is_unbiased_and_one_value_has_none() {
    for executor in executors() {
        assert_relative_eq!(
            batch_variance(2, [[0.0; 4], [2.0; 4]].concat(), executor)[..],
            [2.0; 4][..],
            epsilon = 1e-6
        );
        assert_eq!(batch_variance(1, vec![3.0; 4], executor), [0.0; 4]);
    }
}

#[test]
fn a_million_terms_keep_their_mean() {
    let mut case = Case::new("mean", 1);
    let input = case.given(Shape::new(1000, 1000, 4), [0.1, 1.0, 2.0, -0.7].repeat(1_000_000));
    case.graph.pool(input.into());
    executors().into_iter().for_each(|executor| drop(check(&case, executor)));
}

#[test]
fn activations_pass_nan_and_infinity_on() {
    for activation in [Activation::Relu, Activation::HardSwish] {
        let mut case = Case::new("nan", 1);
        let input = case.given(Shape::vector(4), vec![f32::NAN, f32::INFINITY, -4.0, 4.0]);
        let output = case.graph.stored(View { activation, ..input.into() });
        for executor in executors() {
            let found = &case.run(executor).unwrap().tensors[output.0];
            assert!(found[0].is_nan());
            assert_eq!(found[1..4], [f32::INFINITY, 0.0, 4.0]);
        }
    }
}

#[test]
fn slopes_at_the_corners_are_pytorchs() {
    let corners =
        [-3f32, 3.0].map(|corner| [corner.next_down(), corner, corner.next_up(), 0.0]).concat();
    let sixth = 1.0 / 6.0;
    for (activation, expected) in [
        (Activation::HardSwish, [0.0, 0.0, -0.5, 0.5, 1.5, 1.0, 1.0, 0.5]),
        (Activation::HardSigmoid, [0.0, 0.0, sixth, sixth, sixth, 0.0, 0.0, sixth]),
        (Activation::Relu, [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0]),
    ] {
        let mut case = Case::new("corners", 2);
        let [z, ones] =
            [corners.clone(), vec![1.0; 8]].map(|values| case.given(Shape::vector(4), values));
        let store =
            Store { through: Some(View { activation, ..z.into() }), ..case.graph.like(z).into() };
        case.graph.ops.push(Op::Map {
            input: Some(ones.into()),
            spread: None,
            dropout: None,
            store,
        });
        for executor in executors() {
            assert_relative_eq!(
                check(&case, executor).tensors[store.output.0][..8],
                expected[..],
                epsilon = 1e-6
            );
        }
    }
}

#[test]
fn softmax_takes_extreme_logits_and_ignores_its_padding() {
    let mut case = Case::new("extremes", 3);
    let logits =
        [[-1000.0, -1000.0, 5000.0, 0.0], [1000.0, 0.0, 0.0, 0.0], [0.0, 1000.0, 0.0, 0.0]];
    let logits = case.given(Shape::vector(4), logits.concat());
    let targets = case.given(Shape::vector(4), [1.0, 0.0, 0.0, 0.0].repeat(3));
    let (probabilities, losses) =
        (case.graph.softmax(logits, 2), case.graph.cross_entropy(logits, 2, targets));
    for executor in executors() {
        let found = check(&case, executor).tensors;
        assert_relative_eq!(
            found[probabilities.0][..8],
            [0.5, 0.5, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0][..],
            epsilon = 1e-6
        );
        assert_eq!(found[losses.0][8], 1000.0);
    }
}

#[test]
fn each_run_sees_its_own_alpha_and_an_aliased_parameter_buffer_is_refused() {
    let gpu = open(FAMILIES[0], Limits::default(), Features::empty());
    let mut graph = Graph::default();
    let op = Op::Mix {
        global: graph.param_buffer(4),
        update: graph.param_buffer(4),
        alpha: graph.param_buffer(1),
    };
    graph.ops.push(op);
    let [global, update, alpha] =
        [&[8.0; 4][..], &[0.0; 4], &[0.0]].map(|values| gpu.upload(values).unwrap());
    let mut mix = gpu.compile(&graph, &[&global, &update, &alpha], 1).unwrap();
    for value in [0.5, 0.25] {
        gpu.write(&alpha, 0, &[value]).unwrap();
        mix.run(1).unwrap();
    }
    assert_eq!(gpu.read(&global).unwrap(), [1.0; 4]);
    let aliased =
        gpu.compile(&graph, &[&global, &global, &alpha], 1).and_then(|mut mix| mix.run(1));
    assert!(matches!(aliased, Err(DeviceError::Refused(_))));
}

#[test]
fn cpu_inference_follows_weights_that_are_written_or_mixed() {
    let network = Network::mobilenet(Backbone::Small, [32, 32], 5);
    let (infer, layout) = (network.inference(Objective::Mse).unwrap(), network.layout());
    let [first, second] =
        [1, 2].map(|seed| layout.pack(&layout.initial(&Random::new(seed))).unwrap());
    let compile = |weights: &Array| Cpu.compile(&infer.graph, &[weights], 1).unwrap();
    let answer = |program: &mut Box<dyn Program>| {
        program.write(infer.input, 0, &[0.5; 32 * 32]).unwrap();
        program.run(1).unwrap();
        program.read_later(infer.output, 1).unwrap()().unwrap()
    };
    let [weights, update, alpha] = [&first[..], &first, &[0.0]].map(|it| Cpu.upload(it).unwrap());
    let mut kept = compile(&weights);
    let before = answer(&mut kept);

    Cpu.write(&weights, 0, &second).unwrap();
    assert_eq!(answer(&mut kept), answer(&mut compile(&weights)));
    assert_ne!(answer(&mut kept), before);

    let mut graph = Graph::default();
    let [global, new, share] = [layout.len, layout.len, 1].map(|len| graph.param_buffer(len));
    graph.ops.push(Op::Mix { global, update: new, alpha: share });
    Cpu.compile(&graph, &[&weights, &update, &alpha], 1).unwrap().run(1).unwrap();
    assert_eq!(answer(&mut kept), answer(&mut compile(&weights)));
    assert_ne!(answer(&mut kept), answer(&mut compile(&Cpu.upload(&second).unwrap())));
}

#[test]
fn devices_open_from_many_threads() {
    let read_back = |value| {
        let gpu = Gpu::open(find_adapter(None).unwrap(), GpuOptions::default()).unwrap();
        assert_eq!(gpu.read(&gpu.upload(&[value]).unwrap()).unwrap(), [value]);
    };
    std::thread::scope(|scope| {
        (0..8u8).for_each(|value| drop(scope.spawn(move || read_back(value.into()))))
    });
}

#[test]
fn a_short_batch_compiles_nothing() {
    let case = Case::table().into_iter().find(|case| case.name.starts_with("block")).unwrap();
    let gpu = open(FAMILIES[0], Limits::default(), Features::empty());
    let param_buffers: Vec<_> =
        case.param_buffers.iter().map(|param_buffer| gpu.upload(param_buffer).unwrap()).collect();
    let mut program = gpu
        .compile(&case.graph, &param_buffers.iter().collect::<Vec<_>>(), case.capacity())
        .unwrap();
    let compiled = gpu.shaders();
    [2, 4, 6].into_iter().for_each(|samples| program.run(samples).unwrap());
    assert_eq!(gpu.shaders(), compiled);
}

fn plan(
    graph: &Graph,
    capacity: usize,
    family: KernelFamily,
    buffer: usize,
) -> Result<Plan, DeviceError> {
    let target = Target { buffer, ..Target::plain(family, &Limits::default()) };
    Plan::new(graph, capacity, target, &Choices::new())
}

fn backbone_graph(backbone: Backbone, mode: Mode) -> Graph {
    let (layout, mut graph) = (Layout::new(backbone.parameters()), Graph::default());
    let (param_buffer, input) =
        (graph.param_buffer(layout.len), graph.port(Shape::new(3600, 128, 1)));
    let features = backbone.apply(&mut graph, Scope { layout: &layout, param_buffer, mode }, input);
    let features = graph.stored(features);
    if mode == Mode::Train {
        let targets = graph.port(graph.shape(features));
        graph.cross_entropy(features, 5, targets);
        graph.backward(param_buffer);
    }
    graph
}

#[test]
fn the_papers_batch_fits_default_limits_and_the_watchdog() {
    const LIMIT: usize = 128 << 20;
    for (backbone, family) in
        [Backbone::Small, Backbone::Large].into_iter().flat_map(|b| FAMILIES.map(|t| (b, t)))
    {
        let plan = plan(&backbone_graph(backbone, Mode::Train), 128, family, LIMIT).unwrap();
        assert!(plan.chunks() > 1 && plan.buffers.iter().all(|&bytes| bytes <= LIMIT));
        for submission in plan.submissions(128) {
            assert!(
                submission.iter().map(|dispatch| dispatch.cost.work()).sum::<usize>()
                    <= SUBMISSION_WORK
            );
            assert!(
                submission
                    .iter()
                    .all(|dispatch| dispatch.loops <= LOOP_BUDGET
                        && dispatch.folded(65_535).is_some())
            );
        }
        // A frozen backbone holds one chunk's activations, beside the 450 MiB of input.
        let frozen =
            self::plan(&backbone_graph(backbone, Mode::Fixed), 256, family, LIMIT).unwrap();
        assert!(frozen.buffers.iter().sum::<usize>() < 8 * LIMIT);
    }
}

#[test]
fn work_that_cannot_fit_is_refused_when_planning() {
    let mut wide = Case::new("wide", 1);
    let input = wide.graph.port(Shape::vector(4 * 70_000));
    wide.graph.normalize(input);
    for (limit, cause) in [(128 << 20, "loop"), (1 << 20, "one sample")] {
        let error = plan(&wide.graph, 1, FAMILIES[0], limit).err().unwrap();
        assert!(matches!(&error, DeviceError::TooLarge(text) if text.contains(cause)), "{error}");
    }
}
