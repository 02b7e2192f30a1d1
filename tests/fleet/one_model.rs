//! The hub and every site end with the same verdicts.

use serde_json::Value;

use crate::harness::Harness;
use crate::synthetic::{Synthetic, bundle};

#[test]
fn a_healthy_site_knows_the_defects_of_the_others_and_the_hub_what_is_harmless() {
    let harness = Harness::new(1, 2);
    harness.run("synth all --balanced 150");
    std::fs::remove_dir_all(harness.path("data")).unwrap();
    // Site 1 has seen no defect, and site 2 nothing else.
    for (from, to) in [
        ("site-1/noise", "site-1/background"),
        ("site-1/corona", "site-2/corona"),
        ("site-1/void", "site-2/void"),
    ] {
        let to = harness.path("data").join(to);
        std::fs::create_dir_all(to.parent().unwrap()).unwrap();
        std::fs::rename(harness.path("all").join(from), to).unwrap();
    }
    std::fs::write(harness.path("data/site-1/dataset.toml"), "harmless = ['background']").unwrap();
    let mut hub = harness.serve([0, 30], "--wait 900");
    harness.succeed([&mut harness.join(1, ""), &mut harness.join(2, ""), &mut hub]);
    ["site-1", "site-2"].iter().for_each(|site| harness.check_has_the_hubs_model(site));

    let description = harness.model("hub").1;
    assert!(description["harmless"].as_array().unwrap().contains(&"background".into()));
    assert_eq!(description["encoding"]["quiet"]["cycles"], 3072, "3,600, rounded down");
    assert!(description["calibrations"][0]["defects"].as_u64() >= Some(8), "{description}");
    let read = |name: &str| -> Value {
        serde_json::from_slice(&std::fs::read(harness.path(name)).unwrap()).unwrap()
    };
    assert_eq!(read("site-1/evaluation.json")["untested"], serde_json::json!(["corona", "void"]));
    let scores = harness.run("evaluate site-1 data/site-2 --json --device cpu");
    let scores: Value = serde_json::from_str(&scores[scores.find("{\n").unwrap()..]).unwrap();
    let unfamiliar = &scores["rates"]["unfamiliar"];
    assert!(unfamiliar["of"] == 300 && unfamiliar["count"].as_u64() < Some(30), "{unfamiliar}");
}

#[test]
fn sites_that_disagree_on_what_is_harmless_are_told() {
    let harness = Harness::new(1, 2);
    let (_hub, bundles) = (harness.serve([0, 9], "--wait 0"), [1, 2].map(|n| bundle(&harness, n)));
    let [mut first, mut second] = bundles.each_ref().map(Synthetic::new);
    first.next();
    (second.offer.harmless, second.offer.defects) = (vec!["corona".into()], vec!["noise".into()]);
    let error = second.uplink.next_ticket(&second.offer).unwrap_err().to_string();
    assert!(
        error.contains("\"noise\" is a defect at this site, and harmless at another"),
        "{error}"
    );
}
