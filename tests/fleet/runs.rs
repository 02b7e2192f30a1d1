//! Whole runs, as users start them.

use std::collections::BTreeSet;

use ssafl::federation::{Phase, Update};

use crate::yard::{Yard, signal};

#[test]
fn four_unlike_sites_end_with_one_model_that_the_kept_updates_give() {
    let (yard, rounds) = (Yard::new(1, 4), [24, 24]);
    // Site 3 lacks a class, and site 4 has no labels.
    std::fs::remove_dir_all(yard.path("data/site-3/corona")).unwrap();
    std::fs::rename(yard.path("data/site-4"), yard.path("other")).unwrap();
    std::fs::create_dir(yard.path("data/site-4")).unwrap();
    std::fs::rename(yard.path("other/void"), yard.path("data/site-4/unlabeled")).unwrap();
    let mut hub = yard.serve(rounds, "--keep-updates --wait 900");
    let flags = ["--device gpu", "--batch 5 --epochs 1", "", ""];
    let mut sites: Vec<_> =
        (1..).zip(flags).map(|(number, flags)| yard.join(number, flags)).collect();

    // A driver may compile for longer than this run lasts, so each site waits once it has counted.
    for (phase, count) in [(Phase::Pretrain, 4), (Phase::Downstream, 3)] {
        let mut counted = BTreeSet::new();
        yard.until("every site to count", || {
            let records = yard.records().into_iter().filter(|record| record.update.phase == phase);
            let heard: Vec<_> = records.map(|record| record.update.site).collect();
            for (number, site) in (1..).zip(&sites) {
                if heard.contains(&format!("site-{number}")) && counted.insert(number) {
                    signal("STOP", site.id());
                }
            }
            assert!(counted.len() == count || heard.len() < 24, "only {counted:?} counted");
            (counted.len() == count).then_some(())
        });
        assert!(sites.iter().all(|site| signal("CONT", site.id())));
    }
    yard.succeed(sites.iter_mut().chain([&mut hub]));
    yard.check_end(rounds, 4);
    assert!(
        sites[2].log().contains("balanced accuracy")
            && yard.path("site-3/evaluation.json").exists()
    );
    assert!(yard.run("diagnose site-4 other/noise --csv --device cpu").contains("corona"));

    let status: serde_json::Value =
        serde_json::from_str(&yard.run("fleet status fleet --json")).unwrap();
    let sum = |key| {
        status["sites"]
            .as_array()
            .unwrap()
            .iter()
            .map(|site| site[key].as_f64().unwrap())
            .sum::<f64>()
    };
    assert_eq!((&status["stage"], sum("updates")), (&"finished".into(), 48.0));
    approx::assert_relative_eq!(sum("share"), 1.0, epsilon = 1e-9);
    assert!(yard.run("fleet status fleet").contains("site-4"));

    let kept = yard.path(&format!("hub/fleet-state/updates/{}.safetensors", yard.records()[47].id));
    let mut bytes = std::fs::read(&kept).unwrap();
    let last = bytes.len() - 2000;
    bytes[last..].fill(0);
    std::fs::write(kept, bytes).unwrap();
    yard.refused("fleet replay hub", "do not give the stored model");
    yard.refused("fleet serve fleet --out hub", "already holds a run");
}

#[test]
fn a_fleet_of_one_trains_as_the_simulation_does() {
    // The backbone is frozen, as training it would let the rounding of f16 differences grow.
    for preset in ["--set downstream.frozen=true", "--preset paper --input pattern"] {
        let yard = Yard::new(1, 1);
        yard.succeed([&mut yard.serve([4, 6], preset), &mut yard.join(1, "")]);
        let rounds = "--set pretrain.rounds=4 --set downstream.rounds=6";
        yard.run(&format!(
            "train data/site-1 --out alone --config small.toml --device cpu {rounds} {preset}"
        ));
        let [fleet, simulation] = ["site-1", "alone"].map(|run| {
            let losses: Vec<_> =
                yard.lines::<Update>(run).iter().map(|update| update.loss).collect();
            (losses, yard.model(run))
        });
        assert_eq!((fleet.0.len(), &fleet.1.description), (10, &simulation.1.description));
        approx::assert_relative_eq!(fleet.0[..], simulation.0[..], max_relative = 1e-3);
        assert!(fleet.1.weights.0.keys().eq(simulation.1.weights.0.keys()));
    }
}

#[test]
fn a_run_stops_on_request_goes_on_and_hands_its_model_to_a_latecomer() {
    let (yard, rounds, flags) =
        (Yard::new(1, 2), [0, 30], "--keep-updates --wait 0 --linger 0 --resume");
    let mut site = yard.join(1, "");
    yard.until_said(&site, "cannot reach the coordinator");
    let mut hub = yard.serve(rounds, flags);
    yard.until_updates(2);
    signal("STOP", site.id());
    yard.refused("fleet serve fleet --out elsewhere", "another ssafl");
    for process in [&mut hub, &mut site] {
        signal("TERM", process.id());
        signal("CONT", process.id());
        assert_eq!(yard.end_of(process).code(), Some(130));
    }
    yard.refused("fleet serve fleet --out hub --resume --seed 5", "other settings");
    yard.refused("train data --out hub --device cpu", "already holds a run");

    let (mut hub, site) = (yard.serve(rounds, flags), yard.join(1, ""));
    yard.succeed([&mut hub]);
    drop(site);
    let mut hub = yard.start("hub", "fleet serve fleet --out hub --resume");
    yard.until_serving();
    yard.succeed([&mut yard.join(1, ""), &mut yard.join(2, ""), &mut hub]);
    yard.check_end(rounds, 2);

    let _next = yard.start("next", "fleet serve fleet --out next");
    yard.until_serving();
    yard.refused(
        "fleet join fleet/sites/site-1 data/site-1 --out site-1 --device cpu",
        "another run",
    );
}
