//! `kill -9` loses no update and doubles none.

use std::time::{Duration, Instant};

use async_nats::jetstream::{self, consumer::pull};
use futures_util::StreamExt;
use ssafl::fleet::protocol::{Receipt, Service};
use ssafl::fleet::{Bundle, Connection, runtime};
use ssafl::kernels::Random;
use ssafl::pipeline::Update;

use crate::harness::{Harness, signal};
use crate::sized;
use crate::synthetic::{Synthetic, bundle};

/// What a site trained is what the coordinator applied, but for one update that a phase's end may
/// have overtaken.
fn check_nothing_lost(harness: &Harness, site: &str) {
    let versions = |updates: Vec<Update>| -> Vec<_> {
        updates
            .iter()
            .filter(|update| update.site == site)
            .map(|update| (update.phase, update.round))
            .collect()
    };
    let applied = versions(harness.lines("hub"));
    assert_eq!(versions(harness.lines(site)), applied);
    let record = std::fs::read(harness.path(site).join("fleet-state/site.json")).unwrap();
    let record: serde_json::Value = serde_json::from_slice(&record).unwrap();
    for index in 0..2 {
        let counted = applied.iter().filter(|(phase, _)| *phase as usize == index).count() as u64;
        let trained = record["rounds"][index].as_u64().unwrap();
        assert!((counted..=counted + 1).contains(&trained), "{site}: {counted} of {trained}");
    }
}

#[test]
fn kills_at_random_moments_lose_nothing_and_double_nothing() {
    let (harness, kills, mut random) = (Harness::new(1, 3), sized(9, 50), Random::new(8));
    let rounds = [2 * kills, 6 * kills];
    let serve = || harness.serve(rounds, "--keep-updates --resume");
    let (mut hub, mut sites) = (serve(), [1, 2, 3].map(|number| harness.join(number, "")));
    for kill in 0..kills {
        let updates = harness.records().len() + 1;
        harness.until_updates(updates);
        // On a fast machine the updates end the wait, so that the run outlasts the kills.
        let moment = Instant::now() + Duration::from_millis(random.below(300) as u64);
        harness.until("the moment", || {
            (Instant::now() >= moment || harness.records().len() > updates + 1).then_some(())
        });
        assert!(
            !harness.path("hub/model.safetensors").exists(),
            "only {kill} kills fell in the run"
        );
        match kill % 3 {
            0 => {
                let index = random.below(3);
                sites[index].kill();
                sites[index] = harness.join(index + 1, "");
            }
            1 => {
                hub.kill();
                hub = serve();
            }
            _ => {
                let pid = std::fs::read_to_string(harness.path("fleet/server-1/nats.pid"));
                assert!(signal("KILL", pid.unwrap()));
            }
        }
    }

    // Site 3 stays away until the others have left.
    sites[2].kill();
    harness.succeed(&mut sites[..2]);
    harness.until("the end", || harness.status().filter(|status| status["stage"] == "finished"));
    assert!(hub.is_running());
    harness.succeed([&mut harness.join(3, ""), &mut hub]);
    harness.check_end(rounds, 3);
    ["site-1", "site-2", "site-3"].iter().for_each(|site| check_nothing_lost(&harness, site));
}

#[test]
fn an_acknowledged_update_needs_no_site_and_a_lost_queue_costs_nothing() {
    let harness = Harness::new(1, 1);
    let serve =
        || harness.serve([0, 9], &format!("--resume --nats 127.0.0.1:{}", harness.ports[0]));
    let (mut server, mut hub, bundle) = (harness.nats(1), serve(), bundle(&harness, 1));
    let mut site = Synthetic::new(&bundle);
    for (count, queue_survives) in [(1, true), (2, false)] {
        let (update, file) = site.plausible();
        hub.kill();
        site.uplink.upload(&update, &file, &[]).unwrap();
        server.kill();
        if !queue_survives {
            std::fs::remove_dir_all(harness.path("fleet/server-1/store")).unwrap();
        }
        (server, hub) = (harness.nats(1), serve());
        if queue_survives {
            harness.until_updates(count);
        }
        let receipt = site.uplink.await_receipt(&site.offer, &update, &file, false).unwrap();
        assert!(matches!(receipt, Receipt::Included(update) if update.round == count));
        // A server that has just started has forgotten the ids of what it delivered.
        server.kill();
        std::fs::remove_dir_all(harness.path("fleet/server-1/store")).unwrap();
        server = harness.nats(1);
        site.uplink.upload(&update, &file, &[]).unwrap();
    }
    let (update, file) = site.plausible();
    assert!(matches!(site.deliver(&update, &file), Receipt::Included(update) if update.round == 3));
}

#[test]
fn a_queue_that_holds_chunks_and_delivers_none_is_set_going_again() {
    let harness = Harness::new(1, 1);
    let serve =
        || harness.serve([0, 9], &format!("--resume --nats 127.0.0.1:{}", harness.ports[0]));
    let (_server, mut hub, bundle) = (harness.nats(1), serve(), bundle(&harness, 1));
    let mut site = Synthetic::new(&bundle);
    let (update, file) = site.plausible();
    site.uplink.upload(&update, &file, &[]).unwrap();
    harness.until_updates(1);
    let (update, file) = site.plausible();
    hub.kill();

    // A consumer that waits for an answer which never comes, as after a server's crash.
    runtime().block_on(async {
        let coordinator = Bundle::open(&harness.path("fleet/coordinator")).unwrap();
        let context = jetstream::new(Connection::open(&coordinator).await.unwrap().client);
        let stream = context.get_stream("UPDATES").await.unwrap();
        stream.delete_consumer("coordinator").await.unwrap();
        let waiting = pull::Config {
            durable_name: Some("coordinator".into()),
            max_ack_pending: 1,
            ack_wait: Duration::from_secs(86_400),
            ..Default::default()
        };
        let reader = stream.create_consumer(waiting).await.unwrap();
        context
            .publish(Service::Upload.subject(&bundle.id), "".into())
            .await
            .unwrap()
            .await
            .unwrap();
        reader.batch().max_messages(1).messages().await.unwrap().next().await.unwrap().unwrap();
    });
    site.uplink.upload(&update, &file, &[]).unwrap();
    let _hub = serve();
    harness.until_updates(2);
}

#[test]
fn a_cluster_outlives_any_one_node() {
    let (harness, kills) = (Harness::new(3, 2), sized(1, 9));
    let rounds = [10, 20 * kills];
    let mut nodes = [1, 2, 3].map(|number| harness.nats(number));
    let mut hub = harness.serve(rounds, "--keep-updates --set downstream.frozen=true");
    let mut sites = [1, 2].map(|number| harness.join(number, ""));
    for kill in 0..kills {
        harness.until_updates(harness.records().len() + 3);
        // The queue's leader is the node whose loss hurts most.
        let led = |node: &crate::harness::Process| {
            let log = node.log();
            let said = log.lines().rfind(|line| line.contains("new stream leader"));
            said.and_then(|line| Some(line.split_once("] ")?.1.to_owned()))
        };
        let index = (0..3).max_by_key(|&index| led(&nodes[index])).unwrap();
        assert!(
            !harness.path("hub/model.safetensors").exists(),
            "only {kill} kills fell in the run"
        );
        nodes[index].kill();
        harness.until_updates(harness.records().len() + 3);
        if kill + 1 < kills {
            nodes[index] = harness.nats(index + 1);
        }
    }
    harness.succeed(sites.iter_mut().chain([&mut hub]));
    harness.check_end(rounds, 2);
    ["site-1", "site-2"].iter().for_each(|site| check_nothing_lost(&harness, site));
}
