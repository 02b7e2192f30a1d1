//! A fleet trains exactly as the simulation does.

use std::sync::mpsc::channel;

use ssafl::fleet::Participant;
use ssafl::pipeline::{Dataset, Device, Event, Settings, Update, Watcher};

use crate::harness::Harness;
use crate::synthetic::bundle;

const SITES: usize = 3;
const ROUNDS: [usize; 2] = [5, 14];
/// Unequal sites, so that updates are stale. In these rounds, pseudo-labels and frozen batch norm
/// both begin.
const SETTINGS: &str = "--set data.holdout=0 --set sites.site-1.speed=2.3 --set sites.site-3.batch=5 --set fine_tuning.confidence=0.3";

/// Simulates the run, and then serves it to sites that train in the simulation's order.
fn in_the_simulations_order(flags: &str) -> Harness {
    let (harness, flags) = (Harness::new(1, SITES), format!("{SETTINGS} {flags}"));
    std::fs::remove_dir_all(harness.path("data/site-4")).unwrap();
    std::fs::rename(harness.path("data/site-2/void"), harness.path("data/site-2/unlabeled"))
        .unwrap();
    harness.run(&format!(
        "train data --out simulated --config small.toml --device cpu --set aggregation.f16_updates=true \
         --set pretrain.rounds={} --set downstream.rounds={} {flags}",
        ROUNDS[0], ROUNDS[1]
    ));
    let mut hub = harness.serve(ROUNDS, &format!("--wait 900 {flags}"));
    let updates: Vec<Update> = harness.lines("simulated");

    std::thread::scope(|scope| {
        let (harness, (arrives, arrived)) = (&harness, channel());
        // A site that has a ticket says so, and waits for its turn.
        let start = |number: usize| {
            let ((permit, turn), arrives) = (channel(), arrives.clone());
            scope.spawn(move || {
                let tell = &|event| {
                    if let Event::Stage { name: "pretraining" | "training", .. }
                    | Event::Advance { loss: Some(_), .. } = event
                    {
                        let _ = arrives.send(()).map(|()| turn.recv());
                    }
                };
                let (name, bundle) = (format!("site-{number}"), &bundle(harness, number));
                let data =
                    &Dataset::load(harness.path("data").join(&name), &Settings::default()).unwrap();
                let (out, watcher) = (&harness.path(&name), Watcher { tell, ..Watcher::NONE });
                let site =
                    Participant { bundle, data, adjust: &|_| {}, out, overwrite: false, watcher };
                site.join(&Device::cpu()).unwrap();
            });
            (format!("site-{number}"), permit)
        };
        let sites: Vec<_> = (1..=SITES).map(start).collect();
        let wait_for =
            |count| (0..count).for_each(|_| harness.until("a site", || arrived.try_recv().ok()));
        let mut last = None;
        for phase in
            updates.chunk_by(|a, b| a.phase == b.phase).filter(|all| all[0].alpha.is_some())
        {
            // The others still hold tickets of the phase that has ended.
            if let Some(last) = last {
                sites
                    .iter()
                    .filter(|(name, _)| name != last)
                    .for_each(|(_, permit)| permit.send(()).unwrap());
            }
            for update in phase {
                wait_for(if update.round == 1 { SITES } else { 1 });
                sites.iter().find(|(name, _)| *name == update.site).unwrap().1.send(()).unwrap();
            }
            last = phase.last().map(|update| &update.site);
            harness.until_updates(
                updates.iter().filter(|one| one.phase as u8 <= phase[0].phase as u8).count(),
            );
        }
    });
    harness.succeed([&mut hub]);
    harness
}

#[test]
fn a_fleet_that_trains_the_whole_network_ends_with_the_simulations_tensors() {
    let harness = in_the_simulations_order("");
    let [fleet, simulated] = ["hub", "simulated"].map(|run| {
        let updates = harness.lines::<Update>(run).into_iter();
        updates.map(|one| (one.site, one.staleness, one.alpha, one.loss)).collect::<Vec<_>>()
    });
    assert_eq!(fleet, simulated);
    assert!(fleet.len() == 19 && fleet.iter().any(|&(_, staleness, ..)| staleness > Some(2)));
    let (expected, _) = harness.model("simulated");
    let start = ssafl::weights::read(
        concat!(env!("CARGO_MANIFEST_DIR"), "/models/builtin.safetensors").as_ref(),
    )
    .unwrap();
    assert_ne!(expected.0["conv_stem.weight"], start.0["conv_stem.weight"]);
    for run in ["hub", "site-1", "site-2", "site-3"] {
        assert!(harness.model(run).0 == expected, "{run}");
    }
}

#[test]
fn a_fleet_that_corrects_its_drift_ends_with_the_simulations_tensors() {
    let harness = in_the_simulations_order(
        "--set downstream.frozen=true --set downstream.augment=false --set transfer.shifted=true \
         --set transfer.simulated=1 --set transfer.drift_correction=0.5 --set transfer.label_propagation=true",
    );
    let (expected, _) = harness.model("simulated");
    assert!(harness.model("hub").0 == expected);
}

#[test]
fn sites_that_go_on_alone_end_with_the_simulations_tensors() {
    let harness = in_the_simulations_order("--preset paper --input pattern");
    let (expected, _) = harness.model("simulated");
    for index in 0..SITES {
        let own = harness.model(&format!("site-{}", index + 1)).0.under("sites.0.");
        assert!(!own.0.is_empty() && own == expected.under(&format!("sites.{index}.")));
    }
}
