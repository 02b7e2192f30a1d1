//! Begins a run, or takes one up again.

use std::time::Instant;

use super::Run;
use crate::data::{ReadOptions, class_of};
use crate::error::{Error, Result};
use crate::federation::Aggregator;
use crate::fleet::coordinator::Coordinator;
use crate::fleet::coordinator::global::Global;
use crate::fleet::coordinator::inbox::Inbox;
use crate::fleet::coordinator::ledger::{Ledger, now};
use crate::fleet::coordinator::store::Store;
use crate::fleet::disk;
use crate::fleet::protocol::{Id, MOST_CLASSES, Published, Stage};
use crate::fleet::setup::Fleet;
use crate::run::{Start, starting_backbone};

impl<'a> Run<'a> {
    pub fn open(plan: Coordinator<'a>, fleet: Fleet) -> Result<Self> {
        let Coordinator { settings, folder, .. } = plan;
        let store = Store::new(folder);
        let ledger = match (plan.start, Coordinator::began_in(folder)) {
            (Start::Resume, true) => disk::read_json(&store.ledger())?.expect("it exists"),
            (Start::New, _) if folder.holds_a_run() => return Err(folder.refuse_overwriting()),
            (Start::Resume, false) if folder.holds_training() => {
                let hint =
                    "pass the folder that `ssafl fleet serve` wrote, or choose another --out";
                return Err(Error::at(folder.path(), "holds a run that is no coordinator's", hint));
            }
            _ => Self::first_ledger(plan, &fleet, &store)?,
        };
        folder.check_same_settings(&ledger.settings, settings)?;
        if (plan.keep_updates && !ledger.keep_updates)
            || !(plan.classes.is_empty() || sorted_classes(plan.classes) == ledger.classes)
        {
            let cause = "began with other --classes, or without --keep-updates";
            return Err(Error::at(folder.path(), cause, "resume without them, or start a new run"));
        }
        let current = |phase| store.load(Published::Version(phase, ledger.aggregator.version()));
        let global = ledger.stage.phase().map(|phase| Global::new(current(phase)?)).transpose()?;
        let (inbox, latest_ready) = (Inbox(store.inbox()), Instant::now());
        let run = Self {
            plan,
            fleet,
            store,
            ledger,
            inbox,
            global,
            latest_ready,
            effort: Default::default(),
        };
        run.announce();
        run.append_metrics("").map(|_| run)
    }

    fn first_ledger(plan: Coordinator, fleet: &Fleet, store: &Store) -> Result<Ledger> {
        let Coordinator { settings, folder, keep_updates, .. } = plan;
        settings.check()?;
        let data = &settings.data;
        if data.deal_to.is_some()
            || data.name_pattern.is_some()
            || data.form != ReadOptions::default()
        {
            let cause =
                "data.deal_to, data.name_pattern and data.form are not a coordinator's to set";
            let hint = "remove them; each site states how its files are read to `fleet join`";
            return Err(Error::invalid(cause, hint));
        }
        if settings.aggregation.synchronous {
            let cause = "aggregation.synchronous is for simulations; in a fleet no site waits";
            return Err(Error::invalid(cause, "remove it"));
        }
        if let Some(name) =
            settings.sites.keys().find(|name| !fleet.sites.values().any(|known| known == *name))
        {
            let cause = format!("the settings name a site {name:?} that the fleet lacks");
            return Err(Error::invalid(cause, "`ssafl fleet add` adds one"));
        }
        let classes = sorted_classes(plan.classes);
        if !plan.classes.is_empty() && !(2..=MOST_CLASSES).contains(&classes.len()) {
            let cause = format!("--classes takes 2 to {MOST_CLASSES} names");
            return Err(Error::invalid(cause, "write them as in --classes corona,noise,void"));
        }
        let backbone = starting_backbone(settings)?;
        folder.begin(settings, &[])?;
        crate::weights::save(&store.backbone(), &backbone, &())?;
        let ledger = Ledger {
            run: Id::random(),
            settings: settings.to_toml(),
            keep_updates,
            classes,
            stage: Stage::Gathering,
            began: now(),
            model: None,
            aggregator: Aggregator::new(0),
            members: Default::default(),
            metrics_len: 0,
        };
        disk::write_json(&store.ledger(), &ledger).map(|()| ledger)
    }
}

/// As a data folder names them.
fn sorted_classes(names: &[String]) -> Vec<String> {
    let names = names.iter().filter_map(|name| class_of(name));
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
