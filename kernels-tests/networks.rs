//! Whole networks, described by a caller and compiled for the caller's device.

use itertools::Itertools;
use ssafl::kernels::Activation::{HardSwish, Identity, Relu};
use ssafl::kernels::*;
use ssafl::wgpu::Limits;

use crate::api::support::{Own, wave};
use crate::api::{KERNELS, OWN};
use crate::{relative_error, widen};

const WINDOW: Window = Window { size: 3, stride: 1 };

/// With every kind of stage.
fn network(side: usize) -> Network {
    let block = InvertedResidual {
        window: WINDOW,
        expanded: 24,
        squeezed: 8,
        outputs: 8,
        activation: HardSwish,
    };
    Network::new(Shape::new(side, side, 1))
        .stem("stem", 8, "stem_norm", HardSwish)
        .block("block", block)
        .depthwise("depthwise", Window { stride: 2, ..WINDOW }, "norm", HardSwish)
        .pool()
        .pointwise("hidden", 12, After::LinearBias, HardSwish)
        .dropout(0.25)
        .pointwise("output", 3, After::LinearBias, Identity)
}

/// Ten steps on one batch.
struct Training {
    train: TrainingGraph,
    batch: usize,
    weights: Vec<f32>,
    input: Vec<f32>,
    targets: Vec<f32>,
}

struct Trained {
    losses: Vec<f32>,
    /// Adam's first moments after one step: a tenth of the gradients that it was given.
    moments: Vec<f32>,
    weights: Vec<f32>,
}

fn adam(step: u64) -> [f32; 4] {
    bytemuck::cast(AdamStep::new(step, 2e-3, 0.0, 1.0))
}

impl Training {
    fn new(network: &Network, objective: Objective, batch: usize) -> Self {
        let (train, layout) = (network.training(objective).unwrap(), network.layout());
        let words = train.graph.shape(train.input).words();
        let input = wave(batch * words)
            .into_iter()
            .enumerate()
            .map(|(at, it)| it * (1 + at / words % 3) as f32)
            .collect();
        let targets = (0..4 * batch).map(|at| f32::from(at % 4 == at / 4 % 3)).collect();
        Self {
            train,
            batch,
            input,
            targets,
            weights: layout.pack(&layout.initial(&Random::new(1))).unwrap(),
        }
    }

    fn on_the_cpu(&self) -> Trained {
        let Self { train, batch, .. } = self;
        let arrays: Vec<_> =
            train.graph.param_buffers.iter().map(|&len| Cpu.zeros(len).unwrap()).collect();
        let write =
            |buffer: ParamBuffer, values: &[f32]| Cpu.write(&arrays[buffer.0], 0, values).unwrap();
        let mut program = Cpu.compile(&train.graph, &Vec::from_iter(&arrays), *batch).unwrap();
        write(train.weights, &self.weights);
        for (port, values) in [
            (train.input, &self.input),
            (train.targets, &self.targets),
            (train.seeds.unwrap(), &wave(*batch)),
        ] {
            program.write(port, 0, values).unwrap();
        }
        self.steps(
            |numbers| {
                write(train.step, numbers);
                program.run(*batch).unwrap()
            },
            |it| Cpu.read(&arrays[it.0]).unwrap(),
        )
    }

    fn on(&self, own: &Own, kernels: &Kernels) -> Trained {
        let Self { train, batch, .. } = self;
        let zeros = vec![0.0; self.weights.len()];
        let tensors = [
            (train.input, &self.input),
            (train.targets, &self.targets),
            (train.seeds.unwrap(), &wave(*batch)),
        ]
        .map(|(it, values)| (it, own.buffer(values)));
        let params = [
            (train.step, &[0.0; 4][..]),
            (train.loss, &[0.0; 4]),
            (train.weights, &self.weights),
            (train.moments[0], &zeros),
        ]
        .map(|(it, values)| (it, own.buffer(values)));
        let operands = tensors.iter().map(|(it, buffer)| it.bind(buffer.slice(..)));
        let operands: Vec<_> =
            operands.chain(params.iter().map(|(it, buffer)| it.bind(buffer.slice(..)))).collect();
        let kernel = kernels.compile(&train.graph, *batch, &operands).unwrap();
        let step = |numbers: &[f32]| {
            own.queue.write_buffer(&params[0].1, 0, bytemuck::cast_slice(numbers));
            own.run([&kernel]).unwrap();
        };
        self.steps(step, |wanted| {
            own.read(&params.iter().find(|it| it.0 == wanted).unwrap().1).unwrap()
        })
    }

    fn steps(
        &self,
        mut step: impl FnMut(&[f32]),
        read: impl Fn(ParamBuffer) -> Vec<f32>,
    ) -> Trained {
        let (mut totals, mut moments) = (vec![0.0], Vec::new());
        for count in 1..=10 {
            step(&adam(count));
            totals.push(read(self.train.loss)[0] / self.batch as f32);
            if count == 1 {
                moments = read(self.train.moments[0]);
            }
        }
        Trained {
            losses: totals.windows(2).map(|it| it[1] - it[0]).collect(),
            moments,
            weights: read(self.train.weights),
        }
    }
}

fn opened(options: GpuOptions) -> (Own, Kernels) {
    let adapter = OWN.adapter.clone();
    let gpu = Gpu::open(&Adapter(adapter.clone()), options.clone()).unwrap();
    let (device, queue) = (gpu.device().clone(), gpu.queue().clone());
    let kernels = Kernels::with_options(&adapter, &device, &queue, options).unwrap();
    (Own { adapter, device, queue }, kernels)
}

fn assert_close(found: &Trained, expected: &Trained, tolerance: f64) {
    assert!(expected.losses[9] < 0.98 * expected.losses[0], "it must learn: {:?}", expected.losses);
    let errors = [(&found.losses, &expected.losses), (&found.moments, &expected.moments)]
        .map(|(a, b)| relative_error(a, &widen(b)));
    assert!(errors.iter().all(|&error| error <= tolerance), "{errors:?}");
}

#[test]
fn a_described_network_trains_as_on_the_cpu() {
    for objective in [Objective::CrossEntropy, Objective::Mse] {
        let training = Training::new(&network(15), objective, 6);
        KERNELS
            .iter()
            .for_each(|it| assert_close(&training.on(&OWN, it), &training.on_the_cpu(), 1e-4));
    }
}

/// The chunks of the caller's buffers then start where no binding can.
#[test]
fn a_batch_beyond_the_binding_limit_trains_and_infers() {
    let limits = Some(Limits { max_storage_buffer_binding_size: 20 << 10, ..Limits::default() });
    let (own, kernels) = opened(GpuOptions { limits, ..GpuOptions::default() });
    let (network, batch) = (network(15), 7);
    let training = Training::new(&network, Objective::CrossEntropy, batch);
    assert_eq!(kernels.plan(&training.train.graph, batch).unwrap().chunks(), 3);
    let trained = training.on(&own, &kernels);
    assert_close(&trained, &training.on_the_cpu(), 1e-4);

    let infer = network.inference(Objective::CrossEntropy).unwrap();
    let [x, w, y] = [&training.input[..], &trained.weights, &[0.0; 28]].map(|it| own.buffer(it));
    let operands = [
        infer.input.bind(x.slice(..)),
        infer.weights.bind(w.slice(..)),
        infer.output.bind(y.slice(..)),
    ];
    own.run([&kernels.compile(&infer.graph, batch, &operands).unwrap()]).unwrap();
    let mut cpu =
        Cpu.compile(&infer.graph, &[&Cpu.upload(&trained.weights).unwrap()], batch).unwrap();
    cpu.write(infer.input, 0, &training.input).and_then(|()| cpu.run(batch)).unwrap();
    assert!(
        relative_error(&own.read(&y).unwrap(), &widen(&cpu.read(infer.output, batch).unwrap()))
            < 1e-4
    );
}

/// The early and the late layers take chunks of different sizes, and so do the threads.
#[test]
fn on_the_cpu_a_sample_has_the_same_answer_in_any_batch() {
    let (network, most) = (Network::mobilenet(Backbone::Small, [96, 128], 3), 23);
    let (layout, mut random) = (network.layout(), Random::new(0));
    let weights = Cpu.upload(&layout.pack(&layout.initial(&random)).unwrap()).unwrap();
    let infer = network.inference(Objective::Mse).unwrap();
    let input: Vec<_> = (0..most * 96 * 128).map(|at| random.unit() * (at / 9999) as f32).collect();
    let answers = |threads, capacity, batch: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            let mut program = Cpu.compile(&infer.graph, &[&weights], capacity).unwrap();
            let of_batch = |samples: &[f32]| {
                let count = samples.len() / (96 * 128);
                program.write(infer.input, 0, samples).and_then(|()| program.run(count)).unwrap();
                program.read(infer.output, count).unwrap()
            };
            input.chunks(batch * 96 * 128).flat_map(of_batch).collect::<Vec<_>>()
        })
    };
    let alone = answers(1, 1, 1);
    assert!(alone.iter().step_by(alone.len() / most).map(|it| it.to_bits()).all_unique());
    for (threads, batch) in [(1, most), (2, most), (3, 22), (5, 7)] {
        assert_eq!(answers(threads, most, batch), alone, "{threads} threads, batch {batch}");
    }
}

/// The hidden layer's weights are small, so the maps' gradients lie below f16's normal numbers
/// unless the loss is scaled. The moments show whether Adam gets them back at their true size.
#[test]
fn ten_steps_in_f16_follow_f32() {
    let (network, precision) = (network(64), Precision::F16);
    let mut training = Training::new(&network, Objective::CrossEntropy, 16);
    let hidden = network.layout().offset("hidden.weight");
    training.weights[hidden..][..8 * 12].iter_mut().for_each(|weight| *weight *= 0.03);
    let expected = training.on_the_cpu();
    let (own, kernels) =
        opened(GpuOptions { precision, family: KernelFamily::Gpu, ..GpuOptions::default() });
    let found = training.on(&own, &kernels);
    assert_close(&found, &expected, 3e-3);
    let error = relative_error(&found.moments[..hidden], &widen(&expected.moments[..hidden]));
    assert!(error <= 1e-2, "the convolutions' gradients are off by {error:e}");
}

#[test]
fn graphs_that_the_kernels_cannot_run_are_errors() {
    let start = || Network::new(Shape::new(8, 8, 4));
    let layer =
        |network: Network, name, outputs| network.pointwise(name, outputs, After::Bias, Relu);
    for network in [
        layer(layer(start(), "same", 4), "same", 4),
        layer(layer(start(), "odd", 6), "next", 4),
        layer(start(), "odd map", 6),
        layer(start(), "empty", 0),
        layer(Network::new(Shape::new(8, 0, 4)), "flat", 4),
        start().stem("stem", 8, "norm", Relu),
        start().depthwise("wide", Window { size: 7, stride: 1 }, "norm", Relu),
        start().depthwise("still", Window { size: 3, stride: 0 }, "norm", Relu),
        layer(start(), "dropped", 4).dropout(1.0),
    ] {
        let refused = network.training(Objective::Mse);
        assert!(matches!(refused, Err(DeviceError::InvalidGraph(_))), "{network:?}");
    }
    let infer = layer(start(), "layer", 4).inference(Objective::Mse).unwrap();
    let (x, mut short) = (OWN.buffer(&[0.0; 256]), infer.graph.clone());
    let unbound = KERNELS[0].compile(&infer.graph, 1, &[infer.input.bind(x.slice(..))]);
    assert!(matches!(unbound, Err(KernelError::Buffer { .. })));
    short.param_buffers[0] -= 4;
    assert!(matches!(
        KERNELS[0].plan(&short, 1),
        Err(KernelError::Device(DeviceError::InvalidGraph(_)))
    ));
}

#[test]
fn a_gradient_that_would_be_lost_is_an_error() {
    let mut case = Case::new("two branches", 2);
    let input = case.input(Shape::vector(4)).into();
    let mut layer = |x| {
        let conv = case.layer(x, ConvKind::Pointwise, 4, false, Relu);
        case.graph.conv(x, conv, Mode::Train)
    };
    let shared = layer(input);
    for branch in [layer(shared), layer(shared)] {
        let (output, targets) = (case.graph.stored(branch), case.input(Shape::vector(4)));
        case.graph.crossed_mse(output, targets);
    }
    case.backward();
    assert!(case.graph.check().unwrap_err().to_string().contains("no gradient"));
}

#[cfg(feature = "pipeline")]
#[test]
fn the_benchmark_times_the_plans_that_a_caller_gets() {
    use ssafl::bench::{Job, Workload};
    let (backbone, shape, batch) = (Backbone::Small, [128, 128], 32);
    let network = Network::mobilenet(backbone, shape, 5);
    let train = network.training(Objective::CrossEntropy).unwrap().graph;
    let infer = network.inference(Objective::CrossEntropy).unwrap().graph;
    for (job, graph) in [(Job::Train, train), (Job::Infer, infer)] {
        let timed = Workload { backbone, shape, batch }.graph(job).unwrap();
        for kernels in &*KERNELS {
            let [theirs, ours] = [&graph, &timed].map(|graph| {
                let dispatches = kernels.plan(graph, batch).unwrap().dispatches(batch);
                Vec::from_iter(dispatches.into_iter().map(|it| (it.shader, it.groups)))
            });
            assert!(theirs == ours, "{job:?}");
        }
    }
}
