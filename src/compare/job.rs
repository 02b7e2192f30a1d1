//! Every method on every seed. Each trial is kept as it ends, so a comparison can be taken up again,
//! or given more seeds and methods.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fold::Fold;
use super::method::Method;
use super::summary::{Comparison, Summary};
use super::trial::{Attempt, DAMAGED, Trial};
use crate::data::Entry;
use crate::error::{Error, Result};
use crate::kernels::Random;
use crate::pipeline::Device;
use crate::run::{Dataset, Settings};
use crate::watcher::{Event, Watcher};
use crate::{files, json};

const TRIALS: &str = "trials";

pub struct Compare<'a> {
    pub device: &'a Device,
    /// For the paper's six methods.
    pub paper: &'a Settings,
    /// Whether their features are standardised.
    pub standardised: bool,
    /// For the others. Its data settings and its sites' speeds hold for all.
    pub ours: &'a Settings,
    pub methods: &'a [Method],
    pub seeds: &'a [u32],
    /// The share of labels that all but the supervised methods see.
    pub labeled: f64,
    /// Given to the sites in turn, unless the settings state a site's own.
    pub speeds: &'a [f64],
    pub data: &'a Dataset,
    pub folder: &'a Path,
    /// Discards the trials in the folder.
    pub overwrite: bool,
    pub watcher: Watcher<'a>,
}

/// All that a seed's trials depend on.
#[derive(PartialEq, Serialize, Deserialize)]
struct Plan {
    recipes: [Settings; 2],
    standardised: bool,
    labeled: f64,
    data: u64,
}

impl Compare<'_> {
    pub fn run(&self) -> Result<Comparison> {
        self.check()?;
        // A bar for each trial would bury the results, and each trial would repeat the warnings.
        let warned = RefCell::new(HashSet::new());
        let tell = |event: Event| match &event {
            Event::Warning(text) if warned.borrow_mut().insert(text.clone()) => {
                (self.watcher.tell)(event)
            }
            Event::Fallback(_) => (self.watcher.tell)(event),
            _ => {}
        };
        let quiet = Watcher { tell: &tell, ..self.watcher };
        self.watcher.begin("comparing", self.seeds.len() * self.methods.len());

        let mut trials = vec![Vec::new(); self.methods.len()];
        let (mut speeds, mut split) = Default::default();
        for (at, &seed) in self.seeds.iter().enumerate() {
            let reading = Settings { seed, data: self.ours.data.clone(), ..self.paper.clone() };
            let fold = Fold::new(&reading, self.data, quiet)?;
            if self.overwrite && at == 0 {
                files::remove_folder(&self.folder.join(TRIALS))?;
            }
            (speeds, split) = (self.site_speeds(&fold), fold.data.split.clone());
            let plan = self.plan(seed, &fold, &speeds)?;
            for (&method, trials) in self.methods.iter().zip(&mut trials) {
                trials.push(self.trial(method, &plan, &fold, quiet)?);
                self.watcher.advance(1);
            }
        }

        let all = trials.iter().flatten().flat_map(|trial| trial.test.classes());
        let classes: Vec<_> = all.cloned().collect::<BTreeSet<_>>().into_iter().collect();
        let summary = |(&method, trials): (_, &Vec<_>)| Summary::new(method, trials, &classes);
        let methods = self.methods.iter().zip(&trials).map(summary).collect();
        let (seeds, labeled, device) = (self.seeds.to_vec(), self.labeled, self.device.name());
        let comparison = Comparison { seeds, labeled, split, device, speeds, classes, methods };
        json::write(&self.folder.join("comparison.json"), &comparison).map(|()| comparison)
    }

    fn check(&self) -> Result<()> {
        if !(self.labeled > 0.0 && self.labeled <= 1.0) {
            let cause = format!("the labelled share is {}", self.labeled);
            return Err(Error::invalid(cause, "set `labeled` above 0 and at most to 1"));
        }
        if let Some(speed) = self.speeds.iter().find(|speed| !speed.is_normal() || **speed < 0.0) {
            return Err(Error::invalid(
                format!("a site's speed is {speed}"),
                "set all `speeds` above 0",
            ));
        }
        self.paper.check().and(self.ours.check())
    }

    fn site_speeds(&self, fold: &Fold) -> BTreeMap<String, f64> {
        let mut given = self.speeds.iter().copied().cycle();
        let speed = |site: &str| {
            let stated = self.ours.sites.get(site).and_then(|own| own.speed);
            (site.to_owned(), stated.or(given.next()).unwrap_or(1.0))
        };
        fold.data.sites().into_keys().map(speed).collect()
    }

    fn seed_folder(&self, seed: u32) -> PathBuf {
        self.folder.join(TRIALS).join(format!("seed-{seed}"))
    }

    /// Refuses a folder whose trials were made otherwise.
    fn plan(&self, seed: u32, fold: &Fold, speeds: &BTreeMap<String, f64>) -> Result<Plan> {
        let recipes = [self.paper, self.ours].map(|recipe| {
            let mut recipe = Settings { seed, data: self.ours.data.clone(), ..recipe.clone() };
            for (site, &speed) in speeds {
                recipe.sites.entry(site.clone()).or_default().speed = Some(speed);
            }
            recipe
        });
        let digest = |stream: Random, entry: &Entry| {
            stream.named(&entry.source.name()).named(entry.class.as_deref().unwrap_or_default())
        };
        let data = fold.test.iter().fold(Random::new(fold.data.fingerprint()), digest).bits();
        let plan = Plan { recipes, standardised: self.standardised, labeled: self.labeled, data };
        let path = self.seed_folder(seed).join("plan.json");
        if json::read::<Plan>(&path, DAMAGED)?.is_some_and(|earlier| earlier != plan) {
            let cause = "holds a comparison with other settings or other data";
            let hint =
                "run it as before, replace it with `Start::Overwrite`, or choose another folder";
            return Err(Error::at(self.folder, cause, hint));
        }
        json::write(&path, &plan).map(|()| plan)
    }

    fn trial(&self, method: Method, plan: &Plan, fold: &Fold, watcher: Watcher) -> Result<Trial> {
        let recipe = &plan.recipes[usize::from(!method.is_the_papers())];
        let folder = &self.seed_folder(recipe.seed).join(method.name());
        if let Some(trial) = Trial::stored(folder)? {
            return Ok(trial);
        }
        self.watcher.note(format!("seed {}: {}", recipe.seed, method.name()));
        let share = if method.is_supervised() { 1.0 } else { self.labeled };
        let train = &fold.with_labels(share, recipe.seed);
        let standardised = plan.standardised && method.is_the_papers();
        Attempt { method, recipe, standardised, fold, train, folder, watcher }.run(self.device)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::compare::Spread;
    use crate::data::simulator;

    const SMALL: &str = "
        pattern_size = [32, 32]
        data.holdout = 0.25
        pretrain = { rounds = 3, work = '2 steps', batch = 4 }
        downstream = { rounds = 4, work = '2 steps', batch = 8 }";

    #[test]
    fn a_comparison_stopped_again_and_again_ends_as_an_uninterrupted_one() {
        let (scratch, mut entries) = (tempfile::tempdir().unwrap(), simulator::balanced(0, 4));
        entries
            .retain(|entry| entry.site.as_str() <= "site-2" && entry.class.as_deref() < Some("g"));
        let data = &Dataset { entries, test: None };
        let compare = |name: &str, steps: usize| {
            let asked = Cell::new(0);
            let should_stop = &|| asked.replace(asked.get() + 1) >= steps;
            let compare = Compare {
                device: &Device::cpu(),
                paper: &Settings::for_comparison().with(SMALL)?,
                standardised: true,
                ours: &Settings::default().with(SMALL)?,
                methods: &[Method::SynchronousSelfSupervised, Method::Default],
                seeds: &[3],
                labeled: 0.5,
                speeds: &[1.0, 4.0],
                data,
                folder: &scratch.path().join(name),
                overwrite: false,
                watcher: Watcher { should_stop, ..Watcher::NONE },
            };
            let mut comparison = compare.run()?;
            comparison.methods.iter_mut().for_each(|one| one.real_seconds = Spread::of([]));
            Ok(format!("{comparison:.9?}"))
        };
        let stopped =
            |stops: &usize| matches!(compare("broken", 12 + 4 * stops), Err(Error::Stopped));
        assert!((0..).take_while(stopped).count() >= 2);
        assert_eq!(compare("broken", usize::MAX).unwrap(), compare("whole", usize::MAX).unwrap());
    }
}
