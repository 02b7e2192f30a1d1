//! Both backbones with their real weights against timm; `fixtures/generate.py` made the references.

use std::path::Path;

use ssafl::kernels::{AdamStep, AugmentParams, Backbone, Cpu, Executor, Random, Weights};
use ssafl::train::*;

use crate::{GPUS, relative_error, widen};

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
            ssafl::weights::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap();
        let words = INPUT.shape().words();
        // Room for nothing, so that streaming is what feeds these tests.
        let mut samples = Samples::new(words, 0);
        let first = expected.0["first_batch"].values[0] as usize;
        for number in first..first + STEPS {
            samples.extend(executor, &stream(&format!("batch {number}"), BATCH * words)).unwrap();
        }
        Self { executor, backbone, samples, expected }
    }

    fn learner(&self, task: Task, frozen: bool) -> Learner<'a> {
        let recipe = Recipe {
            backbone: self.backbone,
            frozen,
            input: INPUT,
            augment: false,
            layered: false,
            offsets: false,
            task,
        };
        let mut weights = recipe.layout().initial(&Random::new(0));
        weights.insert_all("", self.pretrained());
        Learner::new(self.executor, recipe, &weights, BATCH).unwrap()
    }

    fn pretrained(&self) -> Weights {
        ssafl::weights::load_backbone(
            self.backbone,
            &ssafl::weights::pretrained_file(self.backbone).unwrap(),
        )
        .unwrap()
    }

    /// The generator says why the whole network repeats one batch at a small rate.
    fn step(&self, learner: &mut Learner, step: usize, frozen: bool) -> f32 {
        let (first, rate) = if frozen { (step * BATCH, 3e-4) } else { (0, 6e-6) };
        let examples =
            (first..first + BATCH).map(|sample| Example { sample, class: Some(sample % 5) });
        let batch = Batch {
            examples: examples.collect(),
            draws: vec![AugmentParams::NONE; BATCH],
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
            BATCH,
        )
        .unwrap();
        let features = network.run(&self.samples, &[0, 1]).unwrap().concat();
        let error = relative_error(&features, &widen(&self.expected.0["features"].values));
        println!("{:?} features: {error:.1e}", self.backbone);
        assert!(error <= 1e-4);
    }

    fn check_gradients(&self, learner: &Learner) {
        let gradients = learner.layout.unpack(&self.executor.read(&learner.gradients).unwrap());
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

    fn check(&self) {
        self.check_features();
        self.check_losses("finetune", CLASSIFY, false);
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

#[test]
fn small_matches_timm() {
    Fixture::new(&GPUS[1], Backbone::Small).check();
}

#[test]
fn large_matches_timm() {
    Fixture::new(&GPUS[0], Backbone::Large).check();
}

#[test]
fn both_match_timm_on_the_cpu() {
    Fixture::new(&Cpu, Backbone::Small).check();
    Fixture::new(&Cpu, Backbone::Large).check();
}
