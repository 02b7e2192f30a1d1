//! How the built-in model is trained. Every example is new, so nothing is augmented or held back.

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;

use super::examples::{CLASSES, Examples, pairs};
use crate::data::encoding::{Encoded, Encoding, Sample};
use crate::data::{Entry, Input, Kind, Source};
use crate::diagnose::{Calibrator, Description, LearnedFrom, TrainedModel};
use crate::error::{Error, Result};
use crate::kernels::{AdamStep, Backbone, Executor, Random, Weights};
use crate::run::{Settings, VerdictSettings};
use crate::train::{Batch, Example, Learner, Recipe, Samples, Task};
use crate::watcher::{Event, Watcher};
use crate::weights;

pub const STEPS: usize = 30_000;
const BATCH: usize = 64;
/// The learning rate rises to this over `WARM_UP` steps, and falls to 0 in a straight line.
const LEARNING_RATE: f64 = 2e-3;
const WARM_UP: f64 = 200.0;
const STEPS_A_REPORT: usize = 100;
const BACKBONE: Backbone = Backbone::Small;
const INPUT: Input = Input::Ranks { height: 64, width: 64 };
/// Examples that calibrate the model, and as many that show it what is familiar.
const SURVEYED: u64 = 6000;
/// The share of simulated defects that may end as `no_defect`.
const MAX_MISS: f64 = 0.01;

pub struct Training<'a> {
    pub executor: &'a dyn Executor,
    pub steps: usize,
    /// A file of a network with the built-in model's outputs, to go on from in place of ImageNet.
    pub from: Option<&'a Path>,
    pub watcher: Watcher<'a>,
}

impl Training<'_> {
    /// The model's file.
    pub fn run(&self) -> Result<Vec<u8>> {
        let examples = Examples::new();
        // It is calibrated with the weights that it will be stored with.
        let weights = weights::rounded_to_f16(self.train(&examples)?);
        if let Some(name) = weights.first_not_finite() {
            let hint = "train on the CPU or in f32, from the ImageNet weights";
            return Err(Error::invalid(format!("{name} does not fit 16-bit floats"), hint));
        }
        let model = self.calibrate(&examples, weights)?;
        Ok(weights::f16_file(&model.weights, &model.description))
    }

    fn train(&self, examples: &Examples) -> Result<Weights> {
        let Self { executor, steps, watcher, .. } = *self;
        let task = Task::Classify { classes: examples.outputs(), dropout: 0.0 };
        let recipe = Recipe {
            backbone: BACKBONE,
            frozen: false,
            input: INPUT,
            augment: false,
            layered: false,
            masking: false,
            corrected: false,
            task,
        };
        let mut start = task.layout(BACKBONE, false).initial(&Random::new(0));
        let known = self.from.map_or_else(|| weights::pretrained(BACKBONE), weights::read)?;
        start.insert_all("", known);
        let mut learner = Learner::new(executor, recipe, &start, BATCH)?;
        watcher.begin("training", steps);
        for step in 0..steps {
            watcher.go_on()?;
            let draw = |number: usize| {
                let random = &mut Random::new(0).fork(number as u64);
                examples.encoded(examples.any_output(random), INPUT, random)
            };
            let numbers = (step * BATCH..(step + 1) * BATCH).into_par_iter();
            let (rows, outputs): (Vec<_>, Vec<_>) = numbers.map(draw).unzip();
            let example = |(sample, output)| Example { sample, class: Some(output) };
            let examples = outputs.into_iter().enumerate().map(example).collect();
            let rising = ((step + 1) as f64 / WARM_UP).min(1.0);
            let rate = LEARNING_RATE * rising * (1.0 - step as f64 / steps as f64);
            let adam = AdamStep::new(step as u64 + 1, rate, 0.0, 1.0);
            learner.step(&Samples::on_host(rows), &Batch { examples, ..Batch::default() }, adam)?;
            if (step + 1).is_multiple_of(STEPS_A_REPORT) {
                let loss = Some(learner.take_loss()?);
                (watcher.tell)(Event::Advance { steps: STEPS_A_REPORT, loss });
            }
        }
        Ok(learner.layout.unpack(&executor.read(&learner.state.weights)?))
    }

    fn calibrate(&self, examples: &Examples, weights: Weights) -> Result<TrainedModel> {
        let Self { executor, watcher, .. } = *self;
        let (defaults, classes) = (Settings::default(), CLASSES.map(|(name, ..)| name.into()));
        let kinds = vec![Kind::Sequence, Kind::Pattern, Kind::Pulses, Kind::Picture];
        let description = Description {
            backbone: BACKBONE,
            pairs: pairs(),
            learned_from: Some(LearnedFrom::Simulation),
            counts_as: [("surface".into(), "void".into())].into(),
            ..Description::new(&defaults, INPUT, kinds, Encoding::of_scales([]), classes.into())
        };
        let class_of_output = (0..CLASSES.len()).chain(pairs().into_iter().map(|[class, _]| class));
        let class_of_output = class_of_output.collect_vec();
        let survey = |set: &str| {
            let sample = |number| {
                let random = &mut Random::new(0).named(set).fork(number);
                let (recording, output) = examples.recording(examples.any_output(random), random);
                let entry = Entry {
                    source: Source::file(set),
                    site: set.into(),
                    class: Some(CLASSES[class_of_output[output]].0.into()),
                    group: None,
                    date: None,
                };
                Ok(Sample { entry, encoded: Encoded::of(set, &recording, INPUT)? })
            };
            (0..SURVEYED).into_par_iter().map(sample).collect::<Result<Vec<_>>>()
        };
        let (training, validation) = (&survey("familiar")?, &survey("validation")?);
        let settings = VerdictSettings { max_miss: MAX_MISS, ..defaults.verdict };
        Calibrator { executor, settings, training, validation, outvoted: &[], watcher }
            .finish(TrainedModel { description, weights })
    }
}
