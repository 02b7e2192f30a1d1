//! Whole runs, as users start them.

use std::collections::BTreeSet;

use ssafl::pipeline::Phase;

use crate::harness::{Harness, flip_a_bit, signal};

#[test]
fn four_unlike_sites_end_with_one_model_that_the_kept_updates_give() {
    let (harness, rounds) = (Harness::new(1, 4), [24, 24]);
    // Site 3 lacks a class, and site 4 has no labels.
    std::fs::remove_dir_all(harness.path("data/site-3/corona")).unwrap();
    std::fs::rename(harness.path("data/site-4"), harness.path("other")).unwrap();
    std::fs::create_dir(harness.path("data/site-4")).unwrap();
    std::fs::rename(harness.path("other/void"), harness.path("data/site-4/unlabeled")).unwrap();
    let mut hub = harness.serve(rounds, "--keep-updates --wait 900");
    let flags = ["--device gpu", "--batch 5 --epochs 1", "", ""];
    let mut sites: Vec<_> =
        (1..).zip(flags).map(|(number, flags)| harness.join(number, flags)).collect();

    // A driver may compile for longer than this run lasts, so each site waits once it has counted.
    for (phase, count) in [(Phase::Pretrain, 4), (Phase::Downstream, 3)] {
        let mut counted = BTreeSet::new();
        harness.until("every site to count", || {
            let records =
                harness.records().into_iter().filter(|record| record.update.phase == phase);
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
    harness.succeed(sites.iter_mut().chain([&mut hub]));
    harness.check_end(rounds, 4);
    assert!(
        sites[2].log().contains("balanced accuracy")
            && harness.path("site-3/evaluation.json").exists()
    );
    assert!(harness.run("diagnose site-4 other/noise --csv --device cpu").contains("corona"));

    let status: serde_json::Value =
        serde_json::from_str(&harness.run("fleet status fleet --json")).unwrap();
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
    assert!(harness.run("fleet status fleet").contains("site-4"));

    let kept =
        harness.path(&format!("hub/fleet-state/updates/{}.safetensors", harness.records()[47].id));
    let mut bytes = std::fs::read(&kept).unwrap();
    let last = bytes.len() - 2000;
    bytes[last..].fill(0);
    std::fs::write(kept, bytes).unwrap();
    harness.refused("fleet replay hub", "do not give the stored model");
    harness.refused("fleet serve fleet --out hub", "already holds a run");
}

#[test]
fn a_run_stops_on_request_goes_on_and_hands_its_model_to_a_latecomer() {
    let (harness, rounds, flags) =
        (Harness::new(1, 2), [0, 30], "--keep-updates --wait 0 --linger 0 --resume");
    let mut site = harness.join(1, "");
    harness.until_said(&site, "cannot reach the coordinator");
    let mut hub = harness.serve(rounds, flags);
    harness.until_updates(2);
    signal("STOP", site.id());
    harness.refused("fleet serve fleet --out elsewhere", "another ssafl");
    for process in [&mut hub, &mut site] {
        signal("TERM", process.id());
        signal("CONT", process.id());
        assert_eq!(harness.end_of(process).code(), Some(130));
    }
    harness.refused("fleet serve fleet --out hub --resume --seed 5", "other settings");
    harness.refused("train data --out hub --device cpu", "already holds a run");

    let (mut hub, site) = (harness.serve(rounds, flags), harness.join(1, ""));
    harness.succeed([&mut hub]);
    drop(site);
    flip_a_bit(&harness.path("hub/fleet-state/models/final.safetensors"));
    let mut hub = harness.start("hub", "fleet serve fleet --out hub --resume");
    harness.until_serving();
    harness.succeed([&mut harness.join(1, ""), &mut harness.join(2, ""), &mut hub]);
    harness.check_end(rounds, 2);

    let _next = harness.start("next", "fleet serve fleet --out next");
    harness.until_serving();
    harness.refused(
        "fleet join fleet/sites/site-1 data/site-1 --out site-1 --device cpu",
        "another run",
    );
}
