//! A site reads its files as `train` does, and tells nobody about them.

use async_nats::Message;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use ssafl::fleet::protocol::Service;
use ssafl::fleet::{Bundle, Connection, runtime};

use crate::harness::{Harness, files};
use crate::synthetic::bundle;

const SECRET: &str = "confidential";

#[test]
fn a_site_reads_as_train_does_and_sends_only_what_the_manual_lists() {
    let harness = Harness::new(1, 1);
    let data = format!("{SECRET}/site-1");
    std::fs::rename(harness.path("data"), harness.path(SECRET)).unwrap();
    for (number, path) in files(&harness.path(&data)).collect::<Vec<_>>().into_iter().enumerate() {
        std::fs::rename(&path, path.with_file_name(format!("{SECRET}-{number}.npy"))).unwrap();
    }
    let stated = format!("unit = 'mV'\nrange = [0, 510]\ncolumns = ['{SECRET}']");
    std::fs::write(harness.path(&data).join("dataset.toml"), stated).unwrap();
    std::fs::write(harness.path(&data).join(format!("void/{SECRET}.npy")), "cut short").unwrap();
    let reading = format!("{data} --device cpu --phase-offset 90");

    let mut hub = harness.serve([0, 2], "--set downstream.frozen=true --keep-updates");
    harness.until_serving();
    // The coordinator's account hears all that sites send.
    let (_connection, mut heard) = runtime().block_on(async {
        let coordinator = Bundle::open(&harness.path("fleet/coordinator")).unwrap();
        let connection = Connection::open(&coordinator).await.unwrap();
        let heard = connection.client.subscribe("site.>").await.unwrap();
        connection.client.request("$JS.API.INFO", "".into()).await.unwrap();
        (connection, heard)
    });
    let join = format!("fleet join fleet/sites/site-1 --out site-1 {reading}");
    harness.refused(&join, "--skip-unreadable");
    harness.run(&format!("{join} --skip-unreadable"));
    harness.succeed([&mut hub]);
    harness.run(&format!(
        "train --out alone --config small.toml --set pretrain.rounds=0 --set downstream.rounds=1 \
         --skip-unreadable {reading}"
    ));
    let listing =
        |run| std::fs::read_to_string(harness.path(run).join("recordings.jsonl")).unwrap();
    assert_eq!(listing("site-1"), listing("alone"));
    assert_eq!(harness.model("site-1").1, harness.model("alone").1);

    let tells = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(SECRET);
    let knows =
        |folder| files(&harness.path(folder)).any(|path| tells(&std::fs::read(path).unwrap()));
    assert!(knows("site-1") && !knows("hub") && !knows("fleet"));
    let sent: Vec<Message> = std::iter::from_fn(|| heard.next().now_or_never()?).collect();
    let upload = Service::Upload.subject(bundle(&harness, 1).id);
    assert!(sent.iter().any(|message| *message.subject == upload));
    for Message { headers, payload, .. } in &sent {
        assert!(!tells(payload) && !tells(format!("{headers:?}").as_bytes()));
    }
    let offer = sent.iter().find_map(|message| {
        serde_json::from_slice::<Value>(&message.payload).ok()?.pointer("/ask/turn/offer").cloned()
    });
    let listed = json!({
        "input": { "kind": "ranks", "height": 32, "width": 32 },
        "kinds": ["sequence"],
        "classes": harness.model("alone").1["classes"],
        "scales": [{ "unit": "mV", "range": [0.0, 510.0] }],
        "harmless": ["noise"],
        "defects": [],
    });
    assert_eq!(offer, Some(listed));
    let scale = |run| harness.model(run).1["encoding"]["origins"][0]["scale"].take();
    assert_eq!(
        [scale("hub"), scale("alone")],
        [0, 0].map(|at| offer.as_ref().unwrap()["scales"][at].clone())
    );
}
