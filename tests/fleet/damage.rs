//! Damaged files, changed data, a frozen server and the first release's state cost no run.

use serde_json::Value;
use ssafl::fleet::protocol::Receipt;

use crate::harness::{Harness, files, flip_a_bit, signal};
use crate::synthetic::{Synthetic, bundle};

#[test]
fn a_damaged_version_is_written_again_and_never_trained_on() {
    let harness = Harness::new(1, 1);
    let (mut hub, own) = (harness.serve([0, 9], ""), bundle(&harness, 1));
    let mut site = Synthetic::new(&own);
    let first = site.next().unwrap();
    let (base, (update, file)) = (site.base(&first).unwrap(), site.plausible());
    flip_a_bit(&harness.path("hub/fleet-state/models/training-0.safetensors"));
    assert!(matches!(site.deliver(&update, &file), Receipt::Late));
    let again = site.next().unwrap();
    assert!(site.base(&again).unwrap() == base);
    let (update, file) = site.plausible();
    assert!(matches!(site.deliver(&update, &file), Receipt::Included(update) if update.round == 1));

    // A coordinator that starts again has only the disk, and goes on from the version before.
    hub.kill();
    flip_a_bit(&harness.path("hub/fleet-state/models/training-1.safetensors"));
    let hub = harness.serve([0, 9], "--resume");
    let after = site.next().unwrap();
    assert!(site.base(&after).unwrap() == base && hub.log().contains("version 1 is damaged"));
}

#[test]
fn a_frozen_server_is_started_again() {
    let harness = Harness::new(1, 1);
    let (hub, own) = (harness.serve([0, 9], ""), bundle(&harness, 1));
    let mut site = Synthetic::new(&own);
    let (update, file) = site.plausible();
    let pid = std::fs::read_to_string(harness.path("fleet/server-1/nats.pid")).unwrap();
    assert!(signal("STOP", pid));
    harness.until_said(&hub, "nats-server does not answer");
    assert!(matches!(site.deliver(&update, &file), Receipt::Included(_)));
}

/// Removes the keys that 0.1.0 did not write, wherever they are.
fn as_the_first_release_wrote(state: &mut Value) {
    if let Value::Object(map) = state {
        map.retain(|key, _| {
            !["harmless", "defects", "quiet", "has_summed", "held_digest"].contains(&&**key)
        });
        map.values_mut().for_each(as_the_first_release_wrote);
    }
}

#[test]
fn a_site_goes_on_with_other_files_a_damaged_optimiser_and_the_first_releases_state() {
    let (harness, rounds) = (Harness::new(1, 1), [0, 40]);
    let serve = || harness.serve(rounds, "--keep-updates --resume");
    let (mut hub, mut site) = (serve(), harness.join(1, ""));
    harness.until_updates(2);
    for process in [&mut site, &mut hub] {
        signal("TERM", process.id());
        assert_eq!(harness.end_of(process).code(), Some(130));
    }
    flip_a_bit(&harness.path("site-1/fleet-state/optimiser.safetensors"));
    for name in ["hub/fleet-state/ledger.json", "site-1/fleet-state/site.json"] {
        let mut state =
            serde_json::from_slice(&std::fs::read(harness.path(name)).unwrap()).unwrap();
        as_the_first_release_wrote(&mut state);
        std::fs::write(harness.path(name), state.to_string()).unwrap();
    }
    let listing = || std::fs::read_to_string(harness.path("site-1/recordings.jsonl")).unwrap();
    let (before, one_of) = (listing(), |folder| files(&harness.path(folder)).next().unwrap());
    std::fs::remove_file(one_of("data/site-1/noise")).unwrap();
    std::fs::copy(one_of("data/site-2/void"), harness.path("data/site-1/void/new.npy")).unwrap();

    // Another file vanishes while the site waits for its coordinator.
    std::fs::remove_file(harness.path("site-1.log")).unwrap();
    let mut site = harness.join(1, "");
    harness.until_said(&site, "cannot reach the coordinator");
    std::fs::remove_file(one_of("data/site-1/corona")).unwrap();
    harness.succeed([&mut serve(), &mut site]);
    harness.check_end(rounds, 1);
    assert!(site.log().contains("1 recordings are new, and 2 are gone"));
    assert!(site.log().contains("optimiser.safetensors is damaged"));
    let after = listing();
    assert!(after.contains("new.npy") && before.lines().all(|line| after.contains(line)));
}
