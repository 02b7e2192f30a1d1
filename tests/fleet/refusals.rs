//! What must not get in is refused with its cause, and leaves the model as it was.

use std::time::Duration;

use async_nats::{ConnectOptions, HeaderMap};
use futures_util::StreamExt;
use ssafl::fleet::difference::{Header, encode};
use ssafl::fleet::protocol::*;
use ssafl::fleet::{Bundle, Connection, Failure, runtime};
use ssafl::kernels::Weights;

use crate::harness::{Harness, files};
use crate::synthetic::{Synthetic, bundle, nudged};

fn copy(harness: &Harness, from: &str, to: &str) {
    std::fs::create_dir_all(harness.path(to)).unwrap();
    for file in files(&harness.path(from)) {
        std::fs::copy(&file, harness.path(to).join(file.file_name().unwrap())).unwrap();
    }
}

/// The model is still version 0, and the queue still works.
fn check_unchanged(harness: &Harness, site: &mut Synthetic) {
    let (update, file) = site.plausible();
    assert!(matches!(site.deliver(&update, &file), Receipt::Included(update) if update.round == 1));
    assert_eq!(harness.records().len(), 1);
}

#[test]
fn only_a_sites_own_living_certificate_gets_in() {
    let harness = Harness::new(1, 2);
    let (hub, own) =
        (harness.serve([0, 9], "--wait 0 --classes corona,noise"), bundle(&harness, 1));
    let mut site = Synthetic::new(&own);

    let [authority, ..] = Bundle::files(&own.folder);
    let anonymous = ConnectOptions::new().add_root_certificates(authority).connect(&own.servers[0]);
    assert!(runtime().block_on(anonymous).is_err());
    harness.until("the server to name the cause", || {
        let log = std::fs::read_to_string(harness.path("fleet/server-1/nats.log")).unwrap();
        log.contains("didn't provide a certificate").then_some(())
    });

    harness.run(&format!("fleet init other --host 127.0.0.1:{} --sites site-1", harness.ports[0]));
    for (from, to) in [
        ("other/sites/site-1", "stranger"),
        ("other/sites/site-1", "foreign"),
        ("fleet/sites/site-1", "impostor"),
        ("fleet/sites/site-1", "bare"),
        ("fleet/sites/site-2", "revoked"),
    ] {
        copy(&harness, from, to);
    }
    std::fs::copy(harness.path("bare/authority.pem"), harness.path("foreign/authority.pem"))
        .unwrap();
    std::fs::copy(harness.path("revoked/bundle.json"), harness.path("impostor/bundle.json"))
        .unwrap();
    std::fs::remove_file(harness.path("bare/certificate.pem")).unwrap();
    harness.run("fleet revoke fleet site-2");
    harness.run("fleet add fleet site-2");
    harness.until_said(&hub, "the fleet has 2 sites now");
    let cases = [
        ("bare", "has no certificate.pem"),
        ("stranger", "server's certificate belongs to another fleet"),
        ("foreign", "refused the certificate, which belongs"),
        ("revoked", "revoked"),
        ("impostor", "Permissions Violation"),
        ("fleet/sites/site-2", "the run's class list is"),
    ];
    let join = |(index, (bundle, _)): (usize, &(&str, &str))| {
        let line = format!("fleet join {bundle} data/site-2 --out run-{index} --device cpu");
        harness.start(&format!("case-{index}"), &line)
    };
    let processes: Vec<_> = cases.iter().enumerate().map(join).collect();
    for (mut process, (_, cause)) in processes.into_iter().zip(cases) {
        assert!(
            !harness.end_of(&mut process).success() && process.log().contains(cause),
            "{cause}"
        );
    }
    check_unchanged(&harness, &mut site);
}

#[test]
fn a_revoked_site_is_refused_before_its_server_has_heard() {
    let harness = Harness::new(1, 1);
    let (server, own) = (harness.nats(1), bundle(&harness, 1));
    let hub = harness.serve([0, 9], &format!("--nats 127.0.0.1:{}", harness.ports[0]));
    let mut site = Synthetic::new(&own);
    let ((update, file), header) = (site.plausible(), site.next().unwrap());
    harness.run("fleet revoke fleet site-1");
    harness.until_said(&hub, "the fleet has 0 sites now");
    assert!(site.base(&header).is_none());
    site.uplink.upload(&update, &file, &[]).unwrap();
    assert!(site.uplink.next_ticket(&site.offer).unwrap_err().to_string().contains("revoked"));

    // The queue is in order, so a later update shows that the earlier one was passed over.
    drop(server);
    harness.run("fleet add fleet site-2");
    let (_server, new) = (harness.nats(1), bundle(&harness, 2));
    check_unchanged(&harness, &mut Synthetic::new(&new));
}

#[test]
fn a_site_reaches_nothing_of_another_site_or_of_the_server() {
    let harness = Harness::new(1, 2);
    let (mut hub, own, other) =
        (harness.serve([0, 9], "--wait 0 --resume"), bundle(&harness, 1), bundle(&harness, 2));
    let mut victim = Synthetic::new(&other);
    let update = victim.next().unwrap().ticket.id;
    let (mine, theirs) = (Service::Upload.subject(&own.id), Service::Upload.subject(&other.id));
    let open = async |bundle| Connection::open(bundle).await.unwrap();
    let violates = async |connection: Connection, words: &str| loop {
        match connection.check() {
            Ok(()) => tokio::time::sleep(Duration::from_millis(10)).await,
            Err(Failure::Fatal(error)) => {
                break assert!(error.to_string().contains(words), "{error}");
            }
            Err(failure) => panic!("{failure:?}"),
        }
    };
    let coordinator = Bundle::open(&harness.path("fleet/coordinator")).unwrap();
    let checks = async {
        for subject in
            [theirs.as_str(), "$JS.API.STREAM.PURGE.UPDATES", "$JS.API.STREAM.MSG.GET.UPDATES"]
        {
            let connection = open(&own).await;
            connection.client.publish(subject.to_owned(), "".into()).await.unwrap();
            violates(connection, "Violation for Publish").await;
        }
        for subject in [theirs.clone(), format!("inbox.{}.>", other.id), ">".into()] {
            let connection = open(&own).await;
            let _subscription = connection.client.subscribe(subject).await.unwrap();
            violates(connection, "Violation for Subscription").await;
        }
        for reply in ["$JS.ACK.UPDATES.coordinator.1.1.1.1.1", "_R_.a.b"] {
            let connection = open(&own).await;
            connection.client.publish_with_reply(mine.clone(), reply, "".into()).await.unwrap();
            violates(connection, "Violation for Publish with Reply").await;
        }

        // The server takes any other reply subject, but the answer stays in the asker's account.
        let mut spied = Vec::new();
        let inbox = format!("inbox.{}.x", other.id);
        let replies = [&theirs, &inbox, "$JS.API.STREAM.DELETE.UPDATES", "$SYS.REQ.SERVER.PING"];
        for (bundle, subjects) in [(&coordinator, &replies[..]), (&other, &replies[1..2])] {
            let spy = open(bundle).await;
            for subject in subjects {
                spied.push(spy.client.subscribe(subject.to_string()).await.unwrap());
            }
            let mut echo = spy.client.subscribe(format!("inbox.{}.echo", bundle.id)).await.unwrap();
            let ask = spy.client.publish_with_reply(
                Service::Ask.subject(&other.id),
                format!("inbox.{}.echo", bundle.id),
                "".into(),
            );
            ask.await.unwrap();
            echo.next().await.unwrap();
        }
        let client = open(&own).await.client;
        for service in [Service::Upload, Service::Fetch, Service::Ask] {
            for reply in replies {
                let subject = service.subject(&own.id);
                client.publish_with_reply(subject, reply.to_owned(), "{}".into()).await.unwrap();
            }
            client.request(service.subject(&own.id), "{}".into()).await.unwrap();
        }
        let mut spied = futures_util::stream::select_all(spied);
        let leak = tokio::time::timeout(Duration::from_millis(500), spied.next()).await;
        assert!(leak.is_err(), "{leak:?}");
    };
    runtime()
        .block_on(async { tokio::time::timeout(Duration::from_secs(600), checks).await })
        .unwrap();

    // Knowing another site's ticket is of no use either.
    let chunk_header = ChunkHeader { update, index: 999, count: 1000, digest: Id::random() };
    Synthetic::new(&own).uplink.request(Service::Upload, chunk_header.headers(), &[]).unwrap();
    check_unchanged(&harness, &mut victim);
    assert!(harness.records()[0].update.site == "site-2" && hub.is_running());
}

#[test]
fn another_release_and_a_bundle_in_two_processes_are_named_at_both_ends() {
    let harness = Harness::new(1, 1);
    let (hub, own) = (harness.serve([0, 9], ""), bundle(&harness, 1));
    let (mut first, mut second) = (Synthetic::new(&own), Synthetic::new(&own));
    for (stated, named) in [
        (r#""protocol": 1"#.to_owned(), "another release, ssafl 0.1.0 (protocol 1)"),
        (format!(r#""protocol": {PROTOCOL}, "release": "9.9.9""#), "another release, ssafl 9.9.9"),
    ] {
        let request = format!(r#"{{{stated}, "run": null, "ask": "settings"}}"#);
        let answer = first.uplink.request(Service::Ask, HeaderMap::new(), request.as_bytes());
        assert!(String::from_utf8_lossy(&answer.unwrap().payload).contains(named));
        assert!(hub.log().contains(named));
    }

    assert!(first.next().is_some() && second.next().is_some() && first.next().is_some());
    let named = "the bundle of site \"site-1\" is in use by two processes";
    assert!(second.uplink.next_ticket(&second.offer).unwrap_err().to_string().contains(named));
    assert!(hub.log().contains(named));
    check_unchanged(&harness, &mut first);
}

#[test]
fn an_unfit_update_is_refused_with_its_cause() {
    let harness = Harness::new(1, 1);
    let (hub, own) = (harness.serve([0, 9], ""), bundle(&harness, 1));
    let mut site = Synthetic::new(&own);
    let first = site.next().unwrap();
    let base = site.base(&first).unwrap();
    const NAME: &str = "mlp.output.bias";
    type Spoil = fn(&mut Header, &mut Weights);
    let cases: [(Spoil, &str); 9] = [
        (|header, _| header.run = Id::random(), "another run"),
        (|header, _| header.classes.reverse(), "another class list"),
        (|header, _| header.ticket.base += 1, "another version"),
        (|header, _| header.loss = f32::NAN, "NaN"),
        (
            |_, weights| weights.0.get_mut(NAME).unwrap().shape.push(1),
            "no tensor mlp.output.bias of shape [2]",
        ),
        (|_, weights| drop(weights.0.pop_last()), "tensors, and the model trains"),
        (|_, weights| weights.0.get_mut(NAME).unwrap().values[1] = f32::NAN, "holds NaN"),
        (|_, weights| *weights = nudged(weights, 999e-3), "too large"),
        (
            |header, weights| (header.steps, *weights) = (u64::MAX, nudged(weights, 999.0)),
            "too large",
        ),
    ];
    let refused = |receipt: Receipt, cause: &str| {
        assert!(
            matches!(&receipt, Receipt::Refused(found) if found.contains(cause)),
            "{receipt:?}"
        );
        assert!(hub.log().contains(cause));
    };
    for (spoil, cause) in cases {
        let (mut header, mut weights) = (site.next().unwrap(), nudged(&base, 1e-3));
        spoil(&mut header, &mut weights);
        refused(site.deliver(&header.ticket.id, &encode(&header, &base, &weights)), cause);
    }
    for (len, cause) in [(100, "not a safetensors file"), (40 * CHUNK, "oversized")] {
        let update = site.next().unwrap().ticket.id;
        refused(site.deliver(&update, &vec![7; len]), cause);
    }
    for (len, cause) in [(CHUNK + 2000, "exceeds maximum"), (3 * CHUNK, "max payload")] {
        let error =
            site.uplink.request(Service::Upload, HeaderMap::new(), &vec![0; len]).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let header = site.next().unwrap();
    assert!(site.base(&header).unwrap() == base);
    check_unchanged(&harness, &mut site);
    harness.until("the status to count them", || {
        harness.status().filter(|status| status["sites"][0]["refused"] == 11)
    });
}
