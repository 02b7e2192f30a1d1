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

#[test]
fn a_site_that_files_its_defects_as_noise_is_named_and_outvoted() {
    let harness = Harness::new(1, 3);
    std::fs::remove_dir_all(harness.path("data")).unwrap();
    harness.run("synth data --balanced 8");
    for class in ["corona", "floating", "particle", "void"] {
        let site = harness.path("data/site-3");
        for file in std::fs::read_dir(site.join(class)).unwrap().map(Result::unwrap) {
            let name = format!("noise/{class}-{}", file.file_name().display());
            std::fs::rename(file.path(), site.join(name)).unwrap();
        }
        std::fs::remove_dir(site.join(class)).unwrap();
    }
    let mut hub = harness.start(
        "hub",
        "fleet serve fleet --out hub --wait 900 --set downstream.rounds=180 --set data.holdout=0",
    );
    let mut sites = [1, 2, 3].map(|number| harness.join(number, "--threads 1"));
    harness.succeed(sites.iter_mut().chain([&mut hub]));

    let status = harness.status().unwrap();
    let named = [0, 1, 2].map(|at| status["sites"][at]["outvoted"] == true);
    assert!(named == [false, false, true] && status["sites"][2]["contradicts"] == true, "{status}");
    assert!(hub.log().contains("site \"site-3\": the other sites"), "{}", hub.log());
    let rows = harness.run("diagnose hub data/site-1 --json --device cpu");
    let found = rows.matches("\"verdict\":\"defect\"").count();
    assert!((29..=32).contains(&found), "{found} of 32 defects: {rows}");
}

#[test]
fn sites_of_which_none_has_a_harmless_class_are_asked_which_classes_are_defects() {
    let harness = Harness::new(1, 2);
    let (_hub, bundles) =
        (harness.serve([0, 9], "--wait 900"), [1, 2].map(|n| bundle(&harness, n)));
    let site = |at: usize, class: &str| {
        let mut site = Synthetic::new(&bundles[at]);
        (site.offer.classes, site.offer.harmless) = (vec![class.into()], Vec::new());
        site
    };
    std::thread::scope(|scope| {
        scope.spawn(|| site(0, "corona").next().unwrap());
        let mut second = site(1, "hum");
        let error = second.uplink.next_ticket(&second.offer).unwrap_err().to_string();
        second.offer.harmless = vec!["hum".into()];
        assert_eq!(second.next().unwrap().classes, ["corona", "hum"]);
        assert!(error.contains("no site has a harmless class") && error.contains("hum"), "{error}");
    });
}
