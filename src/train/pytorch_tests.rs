//! Both backbones with their real weights against timm;
//! `kernels-tests/fixtures/generate.py` made the references.

use std::path::Path;

use super::{Batch, Example, Inference, Learner, Output, Recipe, Samples, Task};
use crate::data::Input;
use crate::kernels::{
    AdamStep, AugmentParams, Backbone, Cpu, Executor, Gpu, GpuOptions, KernelFamily, Random,
    Weights, find_adapter,
};

const INPUT: Input = Input::Pattern { height: 64, width: 64 };
const BATCH: usize = 8;
const STEPS: usize = 10;
const CLASSIFY: Task = Task::Classify { classes: 5, dropout: 0.0 };
/// Some true gradients are zero, such as that of a shift which the next batch norm removes.
const GRADIENT_FLOOR: f32 = 1e-6;

struct Fixture<'a> {
    executor: &'a dyn Executor,
    backbone: Backbone,
    samples: Samples,
    expected: Weights,
}

fn stream(name: &str, len: usize) -> Vec<f32> {
    let mut random = Random::new(0).named(name);
    (0..len).map(|_| random.unit()).collect()
}

impl<'a> Fixture<'a> {
    fn new(executor: &'a dyn Executor, backbone: Backbone) -> Self {
        let name = format!("kernels-tests/fixtures/{backbone:?}.safetensors").to_lowercase();
        let expected =
            crate::weights::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap();
        let words = INPUT.shape().words();
        let first = expected.0["first_batch"].values[0] as usize;
        let batch = |number| stream(&format!("batch {number}"), BATCH * words);
        let values: Vec<_> = (first..first + STEPS).flat_map(batch).collect();
        let samples = Samples::on_host(values.chunks(words).map(Into::into));
        Self { executor, backbone, samples, expected }
    }

    fn learner(&self, task: Task, frozen: bool) -> Learner<'a> {
        let recipe = Recipe {
            backbone: self.backbone,
            frozen,
            input: INPUT,
            augment: false,
            layered: false,
            masking: false,
            corrected: false,
            task,
        };
        let mut weights = task.layout(self.backbone, frozen).initial(&Random::new(0));
        weights.insert_all("", self.pretrained());
        Learner::new(self.executor, recipe, &weights, BATCH).unwrap()
    }

    fn pretrained(&self) -> Weights {
        crate::weights::pretrained(self.backbone).unwrap()
    }

    /// The generator says why the whole network repeats one batch at a small rate.
    fn step(&self, learner: &mut Learner, step: usize, frozen: bool) -> f32 {
        let (first, rate) = if frozen { (step * BATCH, 3e-4) } else { (0, 6e-6) };
        let examples =
            (first..first + BATCH).map(|sample| Example { sample, class: Some(sample % 5) });
        let batch = Batch {
            examples: examples.collect(),
            params: vec![AugmentParams::NONE; BATCH],
            ..Batch::default()
        };
        learner
            .step(&self.samples, &batch, AdamStep::new(step as u64 + 1, rate, 5e-5, 0.9))
            .unwrap();
        learner.take_loss().unwrap()
    }

    fn check_features(&self) {
        let mut network = Inference::new(
            self.executor,
            self.backbone,
            INPUT,
            Output::Features,
            &self.pretrained(),
        )
        .unwrap();
        let features = network.run(&self.samples, &[0, 1]).unwrap().concat();
        let expected = &self.expected.0["features"].values;
        assert!(features.len() == expected.len() && features.iter().all(|value| value.is_finite()));
        let largest = |most: f32, value: f32| most.max(value.abs());
        let error = features.iter().zip(expected).map(|(a, b)| a - b).fold(0.0, largest)
            / expected.iter().copied().fold(0.0, largest);
        println!("{:?} features: {error:.1e}", self.backbone);
        assert!(error <= 1e-4);
    }

    fn check_gradients(&self, learner: &Learner) {
        let gradients = learner
            .layout
            .unpack(&self.executor.read(learner.param_buffers.last().unwrap()).unwrap());
        let expected = self.expected.under("gradient.");
        assert_eq!(
            expected.0.len(),
            gradients.0.keys().filter(|name| !name.contains("running")).count()
        );
        let mut worst = 0f32;
        for (name, expected) in &expected.0 {
            let (gradient, size) = (&gradients.0[name].values, expected.values[0]);
            let dot = |other: &[f32]| {
                gradient.iter().zip(other).map(|(&a, &b)| f64::from(a * b)).sum::<f64>() as f32
            };
            let directions: Vec<_> =
                stream(name, 3 * gradient.len()).iter().map(|unit| 2.0 * unit - 1.0).collect();
            let found = [dot(gradient).sqrt()]
                .into_iter()
                .chain(directions.chunks(gradient.len()).map(dot));
            for (found, expected) in found.zip(&expected.values) {
                let error = (found - expected).abs();
                assert!(
                    error <= 1e-3 * size + GRADIENT_FLOOR,
                    "{name}: {found} against {expected}, of {size}"
                );
                worst = worst.max((error - GRADIENT_FLOOR) / size);
            }
        }
        println!("{:?} gradients: {worst:.1e}", self.backbone);
    }

    fn check_losses(&self, name: &str, task: Task, frozen: bool) {
        let (mut learner, mut worst) = (self.learner(task, frozen), 0f32);
        let losses = &self.expected.0[name].values;
        assert!(losses[STEPS - 1] < 0.98 * losses[0], "{name} must learn, or it checks nothing");
        for (step, expected) in losses.iter().enumerate() {
            let error = (self.step(&mut learner, step, frozen) / expected - 1.0).abs();
            assert!(error <= 1e-3, "{name}: the loss of step {step} is off by {error:e}");
            worst = worst.max(error);
            if step == 0 && name == "finetune" {
                self.check_gradients(&learner);
            }
        }
        println!("{:?} {name}: {worst:.1e}", self.backbone);
    }

    /// Every layer, forward with fixed norms and both ways in training.
    fn check_layers(&self) {
        self.check_features();
        self.check_losses("finetune", CLASSIFY, false);
    }

    fn check(&self) {
        self.check_layers();
        self.check_losses(
            "pretrain_paper",
            Task::Pretrain { predictor: false, normalize: false },
            true,
        );
        self.check_losses(
            "pretrain_default",
            Task::Pretrain { predictor: true, normalize: true },
            true,
        );
        self.check_losses(
            "pretrain_whole",
            Task::Pretrain { predictor: true, normalize: true },
            false,
        );
    }
}

/// With WebGPU's default limits and no optional feature.
fn gpu(family: KernelFamily) -> Gpu {
    let options = GpuOptions {
        family,
        limits: Some(wgpu::Limits::default()),
        features: Some(wgpu::Features::empty()),
        ..GpuOptions::default()
    };
    Gpu::open(find_adapter(None).unwrap(), options).unwrap()
}

#[test]
fn small_matches_timm_in_the_software_family() {
    Fixture::new(&gpu(KernelFamily::Software), Backbone::Small).check();
}

#[test]
fn small_matches_timm_in_the_gpu_family() {
    Fixture::new(&gpu(KernelFamily::Gpu), Backbone::Small).check();
}

/// Pretraining adds only heads, which are the same for Small, and minutes of compiling.
#[test]
fn large_matches_timm_in_the_gpu_family() {
    Fixture::new(&gpu(KernelFamily::Gpu), Backbone::Large).check_layers();
}

#[test]
fn both_match_timm_on_the_cpu() {
    Fixture::new(&Cpu, Backbone::Small).check();
    Fixture::new(&Cpu, Backbone::Large).check();
}
