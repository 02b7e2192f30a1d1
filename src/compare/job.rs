//! Every method on every seed. Each trial is kept as it ends, so a comparison can be taken up again,
//! or given more seeds and methods.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::DAMAGED;
use super::fold::Fold;
use super::method::Method;
use super::summary::{Comparison, Summary};
use super::trial::{Attempt, Trial};
use crate::data::Entry;
use crate::error::{Error, Result};
use crate::kernels::{Executor, Random};
use crate::run::Settings;
use crate::watcher::{Event, Watcher};
use crate::{files, json};

const TRIALS: &str = "trials";

pub struct Compare<'a> {
    pub executor: &'a dyn Executor,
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
    pub entries: &'a [Entry],
    /// Without them, each seed holds out a share of `entries`.
    pub test: Option<&'a [Entry]>,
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
            _ => {}
        };
        let quiet = Watcher { tell: &tell, ..self.watcher };
        self.watcher.begin("comparing", self.seeds.len() * self.methods.len());

        let mut trials = vec![Vec::new(); self.methods.len()];
        let (mut speeds, mut split) = Default::default();
        for (at, &seed) in self.seeds.iter().enumerate() {
            let reading = Settings { seed, data: self.ours.data.clone(), ..self.paper.clone() };
            let fold = Fold::new(self.executor, &reading, self.entries, self.test, quiet)?;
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
        let (seeds, labeled, device) = (self.seeds.to_vec(), self.labeled, self.executor.name());
        let comparison = Comparison { seeds, labeled, split, device, speeds, classes, methods };
        json::write(&self.folder.join("comparison.json"), &comparison).map(|()| comparison)
    }

    fn check(&self) -> Result<()> {
        let hint = "see `ssafl compare --help`";
        let rules = [
            (self.labeled > 0.0 && self.labeled <= 1.0, "--labeled is a share above 0, up to 1"),
            (!self.seeds.is_empty() && !self.methods.is_empty(), "there is nothing to compare"),
            (
                self.speeds.iter().all(|speed| speed.is_normal() && *speed > 0.0),
                "--speeds are above 0",
            ),
        ];
        if let Some((_, rule)) = rules.iter().find(|(holds, _)| !holds) {
            return Err(Error::invalid(rule, hint));
        }
        self.paper.check().and(self.ours.check())
    }

    fn site_speeds(&self, fold: &Fold) -> BTreeMap<String, f64> {
        let mut given = self.speeds.iter().copied().cycle();
        let speed = |site: &String| {
            let stated = self.ours.sites.get(site).and_then(|own| own.speed);
            (site.clone(), stated.or(given.next()).unwrap_or(1.0))
        };
        fold.sites().map(speed).collect()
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
            let hint = "repeat its command, replace it with --force, or choose another --out";
            return Err(Error::at(self.folder, cause, hint));
        }
        json::write(&path, &plan).map(|()| plan)
    }

    fn trial(&self, method: Method, plan: &Plan, fold: &Fold, watcher: Watcher) -> Result<Trial> {
        let recipe = &plan.recipes[usize::from(!method.is_the_papers())];
        let folder = &self.seed_folder(recipe.seed).join(method.name());
        let file = folder.with_extension("json");
        if let Some(trial) = json::read(&file, DAMAGED)? {
            return Ok(trial);
        }
        self.watcher.note(format!("seed {}: {}", recipe.seed, method.name()));
        let share = if method.is_supervised() { 1.0 } else { self.labeled };
        let (executor, train) = (self.executor, &fold.with_labels(share, recipe.seed));
        let standardised = plan.standardised && method.is_the_papers();
        let trial =
            Attempt { executor, method, recipe, standardised, fold, train, folder, watcher }
                .run()?;
        json::write(&file, &trial)?;
        files::remove_folder(folder).map(|()| trial)
    }
}
