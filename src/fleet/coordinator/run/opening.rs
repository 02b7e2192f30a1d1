//! Begins a run, or takes one up again.

use std::time::Instant;

use super::Run;
use super::presence::Presence;
use crate::data::{ReadOptions, class_of};
use crate::error::{Error, Result};
use crate::federation::{Aggregator, Server};
use crate::fleet::coordinator::Coordinator;

use crate::fleet::coordinator::inbox::Inbox;
use crate::fleet::coordinator::state::{CoordinatorState, now};
use crate::fleet::coordinator::store::Store;
use crate::fleet::disk;
use crate::fleet::protocol::{Id, MOST_CLASSES, Published, Stage};
use crate::fleet::setup::Fleet;
use crate::run::{Start, starting_backbone};

impl<'a> Run<'a> {
    pub fn open(options: Coordinator<'a>, fleet: Fleet) -> Result<Self> {
        let Coordinator { settings, folder, .. } = options;
        let store = Store::new(folder);
        let state = match (options.start, Coordinator::began_in(folder)) {
            (Start::Resume, true) => disk::read_json(&store.state())?.expect("it exists"),
            (Start::New, _) if folder.holds_a_run() => return Err(folder.refuse_overwriting()),
            (Start::Resume, false) if folder.holds_training() => {
                let cause =
                    "holds a run that was trained locally or by a site, and not by a coordinator";
                return Err(Error::at(
                    folder.path(),
                    cause,
                    "use the coordinator's folder, or a new one",
                ));
            }
            _ => Self::first_state(options, &fleet, &store)?,
        };
        folder.check_same_settings(&state.settings, settings)?;
        if (options.keep_updates && !state.keep_updates)
            || !(options.classes.is_empty() || sorted_classes(options.classes) == state.classes)
        {
            let cause = format!(
                "the run began with classes {:?} and keep_updates = {}",
                state.classes, state.keep_updates
            );
            let hint = "resume without changing `classes` or `keep_updates`, or start a new run";
            return Err(Error::at(folder.path(), cause, hint));
        }
        let restored = |phase| {
            let (start, classes) =
                (store.load(Published::Start(phase))?, state.model_classes().len());
            let mut server = Server::on_host(settings, phase, classes, start)?;
            let version = state.aggregator.version();
            let global = store.load(Published::Version(phase, version)).or_else(|error| {
                let Some(previous) = version.checked_sub(1) else { return server.weights() };
                let previous =
                    store.load(Published::Version(phase, previous)).map_err(|_| error)?;
                options
                    .watcher
                    .warn(format!("version {version} is damaged; going on without its update"));
                Ok(previous)
            })?;
            server.restore(state.aggregator.clone(), &global).map(|()| server)
        };
        let server = state.stage.phase().map(restored).transpose()?;
        let (inbox, latest_ready) = (Inbox(store.inbox()), Instant::now());
        let run = Self {
            options,
            fleet,
            store,
            state,
            inbox,
            server,
            latest_ready,
            presence: Presence::new(),
            effort: Default::default(),
        };
        run.announce();
        run.append_metrics("").map(|_| run)
    }

    fn first_state(options: Coordinator, fleet: &Fleet, store: &Store) -> Result<CoordinatorState> {
        let Coordinator { settings, folder, keep_updates, .. } = options;
        settings.check()?;
        let data = &settings.data;
        if data.deal_to.is_some()
            || data.name_pattern.is_some()
            || data.form != ReadOptions::default()
        {
            let cause = "a coordinator cannot set data.deal_to, data.name_pattern or data.form";
            let hint = "remove them; each site states how its files are read when it joins";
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
        let classes = sorted_classes(options.classes);
        if !options.classes.is_empty() && !(2..=MOST_CLASSES).contains(&classes.len()) {
            let cause =
                format!("the run's classes are {classes:?}, and it needs 2 to {MOST_CLASSES}");
            return Err(Error::invalid(cause, "list them in `classes`, such as corona,noise,void"));
        }
        let backbone = starting_backbone(settings)?;
        folder.begin(settings, &[])?;
        crate::weights::save(&store.backbone(), &backbone, &())?;
        let state = CoordinatorState {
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
        disk::write_json(&store.state(), &state).map(|()| state)
    }
}

/// As a data folder names them.
fn sorted_classes(names: &[String]) -> Vec<String> {
    let names = names.iter().filter_map(|name| class_of(name));
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
