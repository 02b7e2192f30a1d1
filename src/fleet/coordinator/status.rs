//! How a fleet is doing. The coordinator writes it into the fleet's folder every second, so that it
//! can be read when the server or the coordinator is down.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::state::{CoordinatorState, Member, now};
use crate::error::{Error, Result};
use crate::fleet::disk;
use crate::fleet::protocol::{Id, Stage};
use crate::fleet::setup::Fleet;

const FILE: &str = "status.json";
/// Seconds without a write after which the coordinator counts as dead.
const SILENCE: f64 = 15.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub run: Id,
    pub serving: bool,
    /// Seconds since 1970, as is `last_contact`.
    pub written: f64,
    pub stage: Stage,
    /// The updates of the current or last phase, and how many the current one takes.
    pub version: usize,
    pub rounds: Option<usize>,
    pub classes: Vec<String>,
    /// All that the coordinator has spent on requests and chunks, over the updates applied.
    pub milliseconds_per_update: Option<f64>,
    pub sites: Vec<SiteStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SiteStatus {
    pub name: String,
    pub last_contact: Option<f64>,
    /// Applied, in both phases.
    pub updates: usize,
    /// Of its last update.
    pub staleness: Option<usize>,
    /// Its part of the weight that the phase's updates were given.
    pub share: f64,
    /// Whether its labels seem to contradict the other sites'.
    #[serde(default)]
    pub contradicts: bool,
    /// Whether it has therefore left some out.
    #[serde(default)]
    pub outvoted: bool,
    pub refused: usize,
    pub last_refusal: Option<String>,
    pub has_final_model: bool,
}

impl SiteStatus {
    pub fn silent_for(&self) -> Option<Duration> {
        Duration::try_from_secs_f64((now() - self.last_contact?).max(0.0)).ok()
    }
}

impl Status {
    pub(super) fn new<'a>(
        state: &CoordinatorState,
        rounds: Option<usize>,
        sites: impl Iterator<Item = (&'a str, Member)>,
        per_update: Option<Duration>,
    ) -> Self {
        let total: f64 = state.members.values().map(|member| member.weight).sum();
        let site = |(name, member): (&str, Member)| SiteStatus {
            name: name.into(),
            last_contact: member.last_contact,
            updates: member.updates,
            staleness: member.staleness,
            share: if total > 0.0 { member.weight / total } else { 0.0 },
            outvoted: member.outvoted,
            contradicts: member.outvoted
                || member.loss.contradicts(state.members.values().map(|it| it.loss)),
            refused: member.refused,
            last_refusal: member.last_refusal,
            has_final_model: member.has_model,
        };
        let mut sites: Vec<_> = sites.map(site).collect();
        sites.sort_by(|a, b| a.name.cmp(&b.name));
        Self {
            run: state.run.clone(),
            serving: true,
            written: now(),
            stage: state.stage,
            version: state.aggregator.version(),
            rounds,
            classes: state.model_classes(),
            milliseconds_per_update: per_update.map(|time| 1e3 * time.as_secs_f64()),
            sites,
        }
    }

    pub(super) fn stopped(self) -> Self {
        Self { serving: false, ..self }
    }

    pub(super) fn save(&self, fleet: &Path) -> Result<()> {
        disk::write_json(&fleet.join(FILE), self)
    }

    pub fn read(fleet: &Path) -> Result<Self> {
        Fleet::open(fleet)?;
        let status: Self = disk::read_json(&fleet.join(FILE))?.ok_or_else(|| {
            Error::at(fleet, "has served no run yet", "start `ssafl fleet serve`")
        })?;
        Ok(if now() - status.written < SILENCE { status } else { status.stopped() })
    }
}
