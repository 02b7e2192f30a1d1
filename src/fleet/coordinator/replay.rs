//! Computes a run's model again from its first weights and its kept updates, for an audit.

use std::collections::HashMap;

use super::state::{CoordinatorState, Record};
use super::store::Store;
use crate::diagnose::Familiarity;
use crate::error::{Error, Result};
use crate::federation::{Phase, Server, Step};
use crate::fleet::difference::Difference;
use crate::fleet::disk;
use crate::fleet::protocol::{Published, Stage};

use crate::run::{RunFolder, Settings};
use crate::{files, json};

const DAMAGED: &str = "some file was changed or damaged; compare it with a copy";

/// Returns the number of updates, if they give the very model that the run ended with.
pub fn replay(folder: &RunFolder) -> Result<usize> {
    let store = Store::new(folder);
    let state = disk::read_json::<CoordinatorState>(&store.state())?;
    let Some(state) = state.filter(|state| state.keep_updates && state.stage == Stage::Finished)
    else {
        let hint = "use the folder of a finished run that was served with `keep_updates`";
        return Err(Error::at(folder.path(), "holds no finished run with all its updates", hint));
    };
    let (settings, classes) = (&Settings::from_toml(&state.settings)?, state.model_classes().len());
    let records: Vec<Record> = json::read_lines(&folder.metrics_file(), DAMAGED)?;

    let first = Phase::first(settings);
    let mut step = Step::Train(first, store.load(Published::Start(first))?);
    let network = loop {
        match step {
            Step::Train(phase, start) if phase.schedule(settings).federated => {
                let mut server = Server::on_host(settings, phase, classes, start)?;
                replay_phase(folder, settings, &mut server, &records)?;
                step = server.end()?;
            }
            Step::Train(_, weights) | Step::Done(weights) => break weights,
        }
    };
    let stored = match settings.downstream.federated {
        true => folder.model()?.weights,
        false => store.load(Published::Start(Phase::Downstream))?,
    };
    let mut trained = stored.0.iter().filter(|(name, _)| !Familiarity::owns(name));
    match trained.find(|(name, tensor)| network.0.get(*name) != Some(tensor)) {
        Some((name, _)) => Err(differs(folder, format!("{name} differs"))),
        None => Ok(records.len()),
    }
}

fn differs(folder: &RunFolder, cause: String) -> Error {
    let cause = format!("the kept updates do not give the stored model: {cause}");
    Error::at(folder.path(), cause, DAMAGED)
}

fn replay_phase(
    folder: &RunFolder,
    settings: &Settings,
    server: &mut Server,
    records: &[Record],
) -> Result<()> {
    let records: Vec<_> =
        records.iter().filter(|record| record.update.phase == server.phase).collect();
    let last_use: HashMap<_, _> =
        records.iter().enumerate().map(|(at, record)| (record.base, at)).collect();
    let mut bases = HashMap::new();
    for (version, &Record { ref id, base, index, sites, .. }) in records.into_iter().enumerate() {
        bases.insert(version, server.weights()?);
        bases.retain(|base, _| last_use.get(base).is_some_and(|&at| at >= version));
        let damaged = |cause| differs(folder, format!("update {id}: {cause}"));
        let start = bases.get(&base).filter(|_| index < sites && sites <= 1 << 20);
        let start = start.ok_or_else(|| damaged("its line is out of order".into()))?;
        let bytes = files::read(&Store::new(folder).kept_update(id))?;
        let rate = server.phase.learning_rate(settings, base);
        let weights =
            Difference::parse(&bytes).and_then(|change| change.add_to(start.clone(), rate));
        while server.aggregator.sites() < sites {
            server.aggregator.add_site();
        }
        server.receive(&weights.map_err(damaged)?)?;
        server.accept(index, base, None)?;
    }
    Ok(())
}
