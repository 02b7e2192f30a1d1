//! The coordinator's durable state. Its size follows the sites and not the updates, and
//! writing it is the moment at which an update counts.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::data::Input;
use crate::data::encoding::{Encoding, Quiet};
use crate::diagnose::{Description, check_harmless, usual_harmless};
use crate::error::Error;
use crate::federation::{Aggregator, Phase, RecentLoss, Update};
use crate::fleet::protocol::{Id, MOST_CLASSES, Offer, Receipt, Refusal, Stage, Ticket};
use crate::run::{InputKind, Settings};

const LONGEST_CLASS: usize = 255;
const MOST_SCALES: usize = 256;

/// Seconds since 1970.
pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

#[derive(Serialize, Deserialize)]
pub struct CoordinatorState {
    pub run: Id,
    /// As TOML.
    pub settings: String,
    pub keep_updates: bool,
    /// Those that the operator named, if any.
    pub classes: Vec<String>,
    pub stage: Stage,
    pub began: f64,
    /// What the sites' offers add up to.
    pub model: Option<Offer>,
    /// Of the current phase, or of the last.
    pub aggregator: Aggregator,
    pub members: BTreeMap<Id, Member>,
    /// The bytes of `metrics.jsonl` that count; a crash may leave more.
    pub metrics_len: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Member {
    pub last_contact: Option<f64>,
    /// Present once it is ready to train.
    pub labelled: Option<bool>,
    /// With the process that it was given to.
    pub ticket: Option<(Ticket, Id)>,
    /// Of its last ticket.
    #[serde(rename = "fate")]
    pub receipt: Option<(Id, Receipt)>,
    /// Its index in the aggregator.
    #[serde(rename = "seat")]
    pub index: Option<usize>,
    /// The sum of 1 - α over its updates in this phase.
    pub weight: f64,
    pub updates: usize,
    pub staleness: Option<usize>,
    #[serde(default)]
    pub loss: RecentLoss,
    /// It has left out labels that the other sites contradict.
    #[serde(default)]
    pub outvoted: bool,
    /// What its harmless recordings are like.
    #[serde(default)]
    pub quiet: Option<Quiet>,
    pub refused: usize,
    pub last_refusal: Option<String>,
    /// Its sums are in the store.
    #[serde(default)]
    pub has_summed: bool,
    pub has_model: bool,
}

/// One line of a coordinator's `metrics.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub update: Update,
    pub id: Id,
    pub base: usize,
    /// The site's index in the aggregator, and how many sites that had.
    #[serde(rename = "seat")]
    pub index: usize,
    #[serde(rename = "seats")]
    pub sites: usize,
}

impl Member {
    pub fn trains_in(&self, phase: Phase) -> bool {
        self.labelled.is_some_and(|labelled| labelled || phase == Phase::Pretrain)
    }

    pub fn open_ticket(&self, id: &Id) -> Option<&Ticket> {
        self.ticket.as_ref().map(|(ticket, _)| ticket).filter(|ticket| ticket.id == *id)
    }

    pub fn receipt_of(&self, id: &Id) -> Option<&Receipt> {
        self.receipt.as_ref().filter(|(closed, _)| closed == id).map(|(_, receipt)| receipt)
    }

    pub fn close_ticket(&mut self, receipt: Receipt) {
        if let Some((ticket, _)) = self.ticket.take() {
            self.receipt = Some((ticket.id, receipt));
        }
    }
}

impl CoordinatorState {
    pub fn member(&mut self, site: &Id) -> &mut Member {
        self.members.entry(site.clone()).or_default()
    }

    pub fn model_classes(&self) -> Vec<String> {
        self.model.as_ref().map_or_else(Vec::new, |model| model.classes.clone())
    }

    /// Of the final model.
    pub fn describe(&self, settings: &Settings) -> Description {
        let model = self.model.clone().expect("a site is ready");
        let (harmless, Offer { input, kinds, classes, scales, .. }) = (harmless(&model), model);
        let mut encoding = Encoding::of_scales(scales);
        let trusted = self.members.values().filter(|member| !member.outvoted);
        encoding.quiet = trusted.filter_map(|member| member.quiet).reduce(Quiet::merge);
        Description { harmless, ..Description::new(settings, input, kinds, encoding, classes) }
    }

    /// Refuses those of `classes` that no site has called harmless or a defect, if the run has no
    /// harmless class.
    pub fn check_harmless(&self, classes: &[String]) -> Result<(), Refusal> {
        let Some(model) = &self.model else { return Ok(()) };
        if harmless(model).iter().any(|class| model.classes.contains(class)) {
            return Ok(());
        }
        let unstated = classes.iter().filter(|class| !model.defects.contains(class));
        match check_harmless(&unstated.cloned().collect::<Vec<_>>(), &[]) {
            Err(Error::Invalid { cause, hint }) => {
                Err(Refusal::new(format!("no site has a harmless class, and {cause}"), &hint))
            }
            _ => Ok(()),
        }
    }

    /// Adds what a site has to what the model must take, or says why it does not fit.
    pub fn admit(&mut self, offer: Offer, settings: &Settings) -> Result<(), Refusal> {
        let fitting_input = match offer.input {
            Input::Raw { .. } if settings.input == InputKind::Raw => {
                (1..1 << 28).contains(&offer.input.cells())
            }
            input => settings.prpd_input() == Some(input),
        };
        let first = || Offer {
            classes: self.classes.clone(),
            scales: Vec::new(),
            quiet: None,
            ..offer.clone()
        };
        let mut model = self.model.clone().unwrap_or_else(first);
        if !fitting_input || offer.input != model.input {
            let cause = format!(
                "this site's input is {:?}, and the run's is {:?}",
                offer.input, model.input
            );
            let hint =
                "raw input needs one shape at all sites; serve a run with `input` set to pattern";
            return Err(Refusal::new(cause, hint));
        }
        let mut names = offer.classes.iter().chain(&offer.harmless).chain(&offer.defects);
        if names.any(|class| class.len() > LONGEST_CLASS) {
            let cause = format!("a class's name is longer than {LONGEST_CLASS} bytes");
            return Err(Refusal::new(cause, "rename it"));
        }
        let fixed = self.stage != Stage::Gathering || !self.classes.is_empty();
        if let Some(class) =
            offer.classes.iter().find(|class| fixed && !model.classes.contains(class))
        {
            return Err(Refusal::new(
                format!(
                    "this site has a class {class:?}, and the run's class list is {:?}",
                    model.classes
                ),
                "rename the class or move its recordings to the folder unlabeled, or serve a new run that has it among its `classes`",
            ));
        }
        unite(&mut model.harmless, offer.harmless.clone());
        unite(&mut model.defects, offer.defects);
        if let Some(class) = model.harmless.iter().find(|class| model.defects.contains(class)) {
            let [here, there] = match offer.harmless.contains(class) {
                true => ["harmless", "a defect"],
                false => ["a defect", "harmless"],
            };
            return Err(Refusal::new(
                format!("the class {class:?} is {here} at this site, and {there} at another"),
                "make `harmless` agree in the sites' dataset.toml; if the other site is wrong, serve a new run",
            ));
        }
        unite(&mut model.classes, offer.classes);
        unite(&mut model.kinds, offer.kinds);

        for scale in offer.scales {
            if model.scales.len() < MOST_SCALES && !model.scales.contains(&scale) {
                model.scales.push(scale);
            }
        }
        if model.classes.len().max(model.harmless.len()).max(model.defects.len()) > MOST_CLASSES {
            let cause = format!("the sites have more than {MOST_CLASSES} classes");
            return Err(Refusal::new(cause, "give the same class the same name at every site"));
        }
        self.model = Some(model);
        Ok(())
    }
}

/// The names that are harmless in a run whose sites' offers add up to `model`.
fn harmless(model: &Offer) -> Vec<String> {
    let mut harmless = usual_harmless();
    unite(&mut harmless, model.harmless.clone());
    harmless.retain(|class| !model.defects.contains(class));
    harmless
}

fn unite<T: Ord>(all: &mut Vec<T>, more: Vec<T>) {
    all.extend(more);
    all.sort();
    all.dedup();
}
