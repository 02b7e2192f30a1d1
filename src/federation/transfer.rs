//! What the heads train on where the backbone is frozen: features that are computed once.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::anchors::{Anchors, surround};
use super::contradiction::Doubted;
use super::features::Pretrained;
use crate::builtin::{self, CLASSES, Examples};
use crate::data::Input;
use crate::error::Result;
use crate::kernels::{Random, log_softmax};
use crate::run::{Settings, TrainingData};
use crate::train::{Example, Inference, Output, Samples, propagate};
use crate::vectors::{add, likeliest, minus};

/// Shifts of the phase for each recording.
const VIEWS: usize = 8;
/// A site with more views than this has fewer of each recording, down to one.
const VIEWS_A_SITE: usize = 16_384;
/// Of a site's labelled recordings, and of its unlabelled ones, so many take part in label
/// propagation, whose time grows with the square.
const PROPAGATED: usize = 2048;
/// Simulated samples of each class, unless the run is too short to draw them.
const SIMULATED: usize = 192;

/// A label overrules the starting model if that gives it less than this probability.
const OVERRULED: f32 = 0.1;

pub struct Features {
    pub rows: Vec<Arc<[f32]>>,
    pub sites: BTreeMap<String, SiteExamples>,
    pub simulated: Vec<Example>,
}

#[derive(Default)]
pub struct SiteExamples {
    /// Every view of its recordings that have a label or a pseudo-label.
    pub own: Vec<Example>,
    pub anchors: Anchors,
    pub doubted: Doubted,
}

/// The backbone, with the rows that it has made.
struct Extractor<'a> {
    pretrained: &'a Pretrained<'a>,
    network: Inference,
    rows: Vec<Arc<[f32]>>,
    /// The starting model's, for each row; empty for an anchor.
    logits: Vec<Arc<[f32]>>,
    /// The first rows.
    simulated: Vec<Example>,
    /// The mean of the simulated samples. A site's own mean would make even recordings of one class
    /// point away from each other.
    centre: Vec<f32>,
}

impl Extractor<'_> {
    /// Adds a row for each of `items`, and returns the place of the first.
    fn extend<T: Sync>(
        &mut self,
        items: &[T],
        input: impl Fn(&T) -> Arc<[f32]> + Sync,
    ) -> Result<usize> {
        let (Pretrained { data, watcher, .. }, first) = (self.pretrained, self.rows.len());
        watcher.begin("features", items.len());
        for chunk in items.chunks(4 * data.input.inference_batch()) {
            watcher.go_on()?;
            let samples = Samples::on_host(chunk.par_iter().map(&input).collect::<Vec<_>>());
            for row in self.network.run(&samples, &(0..chunk.len()).collect_vec())? {
                let (logits, features) = row.split_at(data.classes.len());
                self.logits.push(logits.into());
                self.rows.push(features.into());
            }
            watcher.advance(chunk.len());
        }
        Ok(first)
    }

    fn simulate(&mut self, settings: &Settings) -> Result<()> {
        let data = self.pretrained.data;
        if settings.transfer.simulated == 0 || !matches!(data.input, Input::Ranks { .. }) {
            return Ok(());
        }
        let each = SIMULATED.min(settings.downstream.rounds * settings.transfer.simulated);
        let drawn = simulated_classes(data).into_iter().cartesian_product(0..each).collect_vec();
        let (examples, random) =
            (Examples::new(), Random::new(settings.seed.into()).named("simulated"));
        let first = self.extend(&drawn, |&((output, _), at)| {
            examples.encoded(output, data.input, &mut random.fork(output as u64).fork(at as u64)).0
        })?;
        let example = |(sample, ((_, class), _))| Example { sample, class: Some(class) };
        self.simulated = (first..).zip(drawn).map(example).collect();
        self.centre = mean(&self.rows[first..], self.centre.len());
        Ok(())
    }

    /// Of the site that has the training recordings at `indices`.
    fn site(
        &mut self,
        settings: &Settings,
        indices: &[usize],
        mut random: Random,
    ) -> Result<SiteExamples> {
        let (data, transfer) = (self.pretrained.data, settings.transfer);
        let (mut labelled, mut unlabelled): (Vec<usize>, Vec<usize>) =
            indices.iter().partition(|&&at| data.class(at).is_some());
        let propagates =
            transfer.label_propagation && !labelled.is_empty() && !unlabelled.is_empty();
        if propagates {
            random.shuffle(&mut labelled);
            random.shuffle(&mut unlabelled);
        }
        unlabelled.truncate(if propagates { PROPAGATED } else { 0 });
        let (unknown, known) = (unlabelled.len(), labelled.len());
        let nodes = unknown + known.min(PROPAGATED);
        let all = [unlabelled, labelled].concat();

        let (phases, views) = (data.input.phases(), VIEWS_A_SITE / all.len().max(1));
        let views = if transfer.shifted { views.clamp(1, VIEWS) } else { 1 };
        let shift = |(&at, view): (&usize, usize)| {
            let shift = (view * phases + random.below(phases)) / views;
            (at, if transfer.shifted { shift } else { 0 })
        };
        let shifted = all.iter().cartesian_product(0..views).map(shift).collect_vec();
        let first = self.extend(&shifted, |&(at, shift)| {
            data.training[at].encoded.shifted(data.input, shift)
        })?;

        let mut classes = all.iter().map(|&at| data.class(at)).collect_vec();
        if propagates {
            let centred = |views| minus(&mean(views, self.centre.len()), &self.centre);
            let points = self.rows[first..].chunks(views).take(nodes).map(centred).collect();
            let guess = |views| likeliest(&mean(views, data.classes.len()));
            let guesses = self.logits[first..].chunks(views).map(guess).collect_vec();
            propagate(points, &guesses, &mut classes[..nodes]);
        }
        let of_views = classes.into_iter().flat_map(|class| std::iter::repeat_n(class, views));
        let examples = (first..).zip(of_views).map(|(sample, class)| Example { sample, class });
        let mut examples = examples.filter(|one| one.class.is_some()).collect_vec();
        // Few labels come several times, so that the pseudo-labels do not outvote them.
        let guessed = examples.len() - known * views;
        let repeated = examples[guessed..].repeat(guessed / (2 * known * views).max(1));
        examples.extend(repeated);
        let anchors = if transfer.anchors {
            self.anchors(&examples, &mut random)?
        } else {
            Anchors::default()
        };
        // Without simulated samples, nothing says that the starting model knows these inputs.
        let guess = |one: Example| likeliest(&self.logits[one.sample]);
        let judged = if self.simulated.is_empty() { &[][..] } else { &examples };
        let doubted = Doubted::among(judged, views, guess, is_harmless(data));
        Ok(SiteExamples { own: examples, anchors, doubted })
    }

    /// Only between the defects that the simulator has. Noise takes too many forms, and a class
    /// that the starting model lacks has nothing to fall back on.
    fn anchors(&mut self, examples: &[Example], random: &mut Random) -> Result<Anchors> {
        let Pretrained { executor, backbone, weights, data, .. } = *self.pretrained;
        let (harmless, classes) = (is_harmless(data), data.classes.len());
        let known = self.simulated.iter().filter_map(|one| one.class).dedup();
        let known = known.filter(|&class| !harmless[class]).collect_vec();
        let overrules = |one: &Example| {
            let logits = &self.logits[one.sample];
            let chance = |label| log_softmax(logits, 1.0).nth(label).map_or(1.0, f32::exp);
            known.contains(&likeliest(logits))
                && one
                    .class
                    .is_some_and(|label| known.contains(&label) && chance(label) < OVERRULED)
        };
        let overruling = examples.iter().copied().filter(overrules).collect_vec();
        if overruling.is_empty() {
            return Ok(Anchors::default());
        }
        let views = overruling.iter().map(|one| &*self.rows[one.sample]).collect();
        let rows = surround(views, (&self.rows[..self.simulated.len()], &self.centre), random);
        let (input, output) =
            (Input::Features(backbone.features()), Output::Probabilities(classes));
        let answers = Inference::new(executor, backbone, input, output, weights)?
            .run(&Samples::on_host(rows.clone()), &(0..rows.len()).collect_vec())?;
        let anchor = |(sample, answer): (usize, Vec<f32>)| {
            Some(Example { sample, class: Some(likeliest(&answer)) })
                .filter(|_| known.contains(&likeliest(&answer)))
        };
        let anchors = (self.rows.len()..).zip(answers).filter_map(anchor).collect();
        self.rows.extend(rows);
        self.logits.resize(self.rows.len(), Arc::default());
        Ok(Anchors::new(anchors, &overruling, examples, classes))
    }
}

impl Features {
    pub fn new(pretrained: &Pretrained, settings: &Settings) -> Result<Self> {
        let Pretrained { executor, backbone, weights, data, .. } = *pretrained;
        let output = Output::Evidence(data.classes.len());
        let mut extractor = Extractor {
            pretrained,
            network: Inference::new(executor, backbone, data.input, output, weights)?,
            rows: Vec::new(),
            logits: Vec::new(),
            simulated: Vec::new(),
            centre: vec![0.0; backbone.features()],
        };
        extractor.simulate(settings)?;
        let mut sites = BTreeMap::new();
        for (name, indices) in data.sites() {
            let random = Random::new(settings.seed.into()).named("views").named(name);
            sites.insert(name.into(), extractor.site(settings, &indices, random)?);
        }
        Ok(Self { rows: extractor.rows, sites, simulated: extractor.simulated })
    }
}

/// For each class. A site of a fleet may not know that the run's class for noise is harmless.
fn is_harmless(data: &TrainingData) -> Vec<bool> {
    data.classes.iter().map(|class| class == "noise" || data.harmless.contains(class)).collect()
}

fn mean(rows: &[Arc<[f32]>], len: usize) -> Vec<f32> {
    let mut mean = vec![0.0; len];
    rows.iter().for_each(|row| add(&mut mean, 1.0 / rows.len() as f32, row));
    mean
}

/// Each of the simulator's classes that the run has, with its place among the run's.
fn simulated_classes(data: &TrainingData) -> Vec<(usize, usize)> {
    let counts_as = builtin::model().description.counts_as;
    let place = |name: &str| data.classes.iter().position(|class| class == name);
    let harmless = data.classes.iter().position(|class| data.harmless.contains(class));
    let in_run = |(output, &(name, defect, _)): (usize, &(&str, Option<_>, f32))| {
        let other =
            if defect.is_none() { harmless } else { counts_as.get(name).and_then(|it| place(it)) };
        Some((output, place(name).or(other)?))
    };
    CLASSES.iter().enumerate().filter_map(in_run).collect()
}
