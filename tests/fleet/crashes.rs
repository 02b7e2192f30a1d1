//! `kill -9` loses no update and doubles none.

use std::time::{Duration, Instant};

use async_nats::jetstream::{self, consumer::pull};
use futures_util::StreamExt;
use ssafl::federation::Update;
use ssafl::fleet::protocol::{Fate, Service, Stage};
use ssafl::fleet::{Bundle, Connection, runtime};
use ssafl::kernels::Random;

use crate::sized;
use crate::synthetic::{Synthetic, bundle};
use crate::yard::{Yard, signal};

/// What a site trained is what the coordinator applied, but for one update that a phase's end may
/// have overtaken.
fn check_nothing_lost(yard: &Yard, site: &str) {
    let versions = |updates: Vec<Update>| -> Vec<_> {
        updates
            .iter()
            .filter(|update| update.site == site)
            .map(|update| (update.phase, update.round))
            .collect()
    };
    let applied = versions(yard.lines("hub"));
    assert_eq!(versions(yard.lines(site)), applied);
    let notes = std::fs::read(yard.path(site).join("fleet-state/site.json")).unwrap();
    let notes: serde_json::Value = serde_json::from_slice(&notes).unwrap();
    for index in 0..2 {
        let counted = applied.iter().filter(|(phase, _)| *phase as usize == index).count() as u64;
        let trained = notes["rounds"][index].as_u64().unwrap();
        assert!((counted..=counted + 1).contains(&trained), "{site}: {counted} of {trained}");
    }
}

#[test]
fn kills_at_random_moments_lose_nothing_and_double_nothing() {
    let (yard, kills, mut random) = (Yard::new(1, 3), sized(9, 50), Random::new(8));
    let rounds = [2 * kills, 6 * kills];
    let serve = || yard.serve(rounds, "--keep-updates --resume");
    let (mut hub, mut sites) = (serve(), [1, 2, 3].map(|number| yard.join(number, "")));
    for kill in 0..kills {
        let updates = yard.records().len() + 1;
        yard.until_updates(updates);
        // On a fast machine the updates end the wait, so that the run outlasts the kills.
        let moment = Instant::now() + Duration::from_millis(random.below(300) as u64);
        yard.until("the moment", || {
            (Instant::now() >= moment || yard.records().len() > updates + 1).then_some(())
        });
        assert!(!yard.path("hub/model.safetensors").exists(), "only {kill} kills fell in the run");
        match kill % 3 {
            0 => {
                let index = random.below(3);
                sites[index].kill();
                sites[index] = yard.join(index + 1, "");
            }
            1 => {
                hub.kill();
                hub = serve();
            }
            _ => {
                let pid = std::fs::read_to_string(yard.path("fleet/server-1/nats.pid"));
                assert!(signal("KILL", pid.unwrap()));
            }
        }
    }

    // Site 3 stays away until the others have left.
    sites[2].kill();
    yard.succeed(&mut sites[..2]);
    yard.until("the end", || yard.status().filter(|status| status.stage == Stage::Finished));
    assert!(hub.is_running());
    yard.succeed([&mut yard.join(3, ""), &mut hub]);
    yard.check_end(rounds, 3);
    ["site-1", "site-2", "site-3"].iter().for_each(|site| check_nothing_lost(&yard, site));
}

#[test]
fn an_acknowledged_update_needs_no_site_and_a_lost_queue_costs_nothing() {
    let yard = Yard::new(1, 1);
    let serve = || yard.serve([0, 9], &format!("--resume --nats 127.0.0.1:{}", yard.ports[0]));
    let (mut server, mut hub, bundle) = (yard.nats(1), serve(), bundle(&yard, 1));
    let mut site = Synthetic::new(&bundle);
    for (count, queue_survives) in [(1, true), (2, false)] {
        let (update, file) = site.plausible();
        hub.kill();
        site.uplink.upload(&update, &file, &[]).unwrap();
        server.kill();
        if !queue_survives {
            std::fs::remove_dir_all(yard.path("fleet/server-1/store")).unwrap();
        }
        (server, hub) = (yard.nats(1), serve());
        if queue_survives {
            yard.until_updates(count);
        }
        let fate = site.uplink.settle(&site.offer, &update, &file, false).unwrap();
        assert!(matches!(fate, Fate::Included(update) if update.round == count));
        // A server that has just started has forgotten the ids of what it delivered.
        server.kill();
        std::fs::remove_dir_all(yard.path("fleet/server-1/store")).unwrap();
        server = yard.nats(1);
        site.uplink.upload(&update, &file, &[]).unwrap();
    }
    let (update, file) = site.plausible();
    assert!(matches!(site.deliver(&update, &file), Fate::Included(update) if update.round == 3));
}

#[test]
fn a_queue_that_holds_chunks_and_delivers_none_is_set_going_again() {
    let yard = Yard::new(1, 1);
    let serve = || yard.serve([0, 9], &format!("--resume --nats 127.0.0.1:{}", yard.ports[0]));
    let (_server, mut hub, bundle) = (yard.nats(1), serve(), bundle(&yard, 1));
    let mut site = Synthetic::new(&bundle);
    let (update, file) = site.plausible();
    site.uplink.upload(&update, &file, &[]).unwrap();
    yard.until_updates(1);
    let (update, file) = site.plausible();
    hub.kill();

    // A consumer that waits for an answer which never comes, as after a server's crash.
    runtime().block_on(async {
        let coordinator = Bundle::open(&yard.path("fleet/coordinator")).unwrap();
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
    yard.until_updates(2);
}

#[test]
fn a_cluster_outlives_any_one_node() {
    let (yard, kills) = (Yard::new(3, 2), sized(1, 9));
    let rounds = [10, 20 * kills];
    let mut nodes = [1, 2, 3].map(|number| yard.nats(number));
    let mut hub = yard.serve(rounds, "--keep-updates --set downstream.frozen=true");
    let mut sites = [1, 2].map(|number| yard.join(number, ""));
    for kill in 0..kills {
        yard.until_updates(yard.records().len() + 3);
        // The queue's leader is the node whose loss hurts most.
        let led = |node: &crate::yard::Process| {
            let log = node.log();
            let said = log.lines().rfind(|line| line.contains("new stream leader"));
            said.and_then(|line| Some(line.split_once("] ")?.1.to_owned()))
        };
        let index = (0..3).max_by_key(|&index| led(&nodes[index])).unwrap();
        assert!(!yard.path("hub/model.safetensors").exists(), "only {kill} kills fell in the run");
        nodes[index].kill();
        yard.until_updates(yard.records().len() + 3);
        if kill + 1 < kills {
            nodes[index] = yard.nats(index + 1);
        }
    }
    yard.succeed(sites.iter_mut().chain([&mut hub]));
    yard.check_end(rounds, 2);
    ["site-1", "site-2"].iter().for_each(|site| check_nothing_lost(&yard, site));
}
