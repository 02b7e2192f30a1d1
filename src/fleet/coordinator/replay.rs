//! Computes a run's model again from its first weights and its kept updates, for an audit.

use std::collections::HashMap;

use super::global::Global;
use super::ledger::{Ledger, Record};
use super::store::Store;
use crate::error::{Error, Result};
use crate::federation::{Aggregator, Phase};
use crate::files;
use crate::fleet::difference::Difference;
use crate::fleet::disk;
use crate::fleet::protocol::{Published, Stage};
use crate::json;
use crate::kernels::Weights;
use crate::run::{RunFolder, Settings};

const DAMAGED: &str = "some file was changed or damaged; compare it with a copy";

/// Returns the number of updates, if they give the very model that the run ended with.
pub fn replay(folder: &RunFolder) -> Result<usize> {
    let store = Store::new(folder);
    let ledger = disk::read_json::<Ledger>(&store.ledger())?;
    let Some(Ledger {
        keep_updates: true,
        stage: Stage::Finished,
        model: Some(model),
        settings,
        ..
    }) = ledger
    else {
        let hint = "pass the folder of a finished `ssafl fleet serve --keep-updates`";
        return Err(Error::at(folder.path(), "has no whole run of kept updates", hint));
    };
    let settings = Settings::from_toml(&settings)?;
    let records: Vec<Record> = json::read_lines(&folder.metrics_file(), DAMAGED)?;

    let mut network = store.load(Published::Start(Phase::first(&settings)))?;
    for phase in [Phase::Pretrain, Phase::Downstream] {
        let records: Vec<_> =
            records.iter().filter(|record| record.update.phase == phase).collect();
        let first = Global::first_version(phase, &settings, &model, &network)?;
        network.insert_all("", replay_phase(folder, &settings, first, &records)?);
    }
    let stored = match settings.downstream.federated {
        true => folder.model()?.weights,
        false => store.load(Published::Start(Phase::Downstream))?,
    };
    match stored.0.iter().find(|(name, tensor)| network.0.get(*name) != Some(tensor)) {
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
    first: Weights,
    records: &[&Record],
) -> Result<Weights> {
    let last_use: HashMap<_, _> =
        records.iter().enumerate().map(|(at, record)| (record.base, at)).collect();
    let (mut global, mut aggregator, mut bases) =
        (Global::new(first)?, Aggregator::new(0), HashMap::new());
    for (version, Record { update, id, base, seat, seats }) in records.iter().enumerate() {
        bases.insert(version, global.weights.clone());
        bases.retain(|base, _| last_use.get(base).is_some_and(|&at| at >= version));
        let damaged = |cause| differs(folder, format!("update {id}: {cause}"));
        let start = bases.get(base).filter(|_| seat < seats && *seats <= 1 << 20);
        let start = start.ok_or_else(|| damaged("its line is out of order".into()))?;
        let bytes = files::read(&Store::new(folder).kept_update(id))?;
        let rate = update.phase.rates(settings, *base).learning;
        let weights =
            Difference::parse(&bytes).and_then(|change| change.add_to(start.clone(), rate));
        while aggregator.sites() < *seats {
            aggregator.add_site();
        }
        global.mix(
            &weights.map_err(damaged)?,
            aggregator.accept(settings.aggregation, *seat, *base),
        )?;
    }
    Ok(global.weights)
}
