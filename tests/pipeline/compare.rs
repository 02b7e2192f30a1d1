//! `ssafl compare`

use ssafl::compare::Method;

use super::*;

#[test]
fn the_command_compares_nine_methods_at_equal_work() {
    let place = Place::with_sites(&["a", "b"]);
    std::fs::write(place.path("small.toml"), SMALL).unwrap();
    let run = |flags: &str| {
        let line = "compare data --out out --config small.toml --device cpu --speeds 1,4";
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_ssafl"));
        command.current_dir(place.path("")).args(line.split(' ').chain(flags.split(' '))).assert()
    };
    let json = run("--seeds 1 --json").success().get_output().stdout.clone();
    assert_eq!(json, std::fs::read(place.path("out/comparison.json")).unwrap());
    let found: Value = serde_json::from_slice(&json).unwrap();
    let methods = found["methods"].as_array().unwrap();
    assert_eq!(found["classes"], serde_json::json!(["corona", "noise"]));
    for (one, name) in itertools::zip_eq(methods, Method::USUAL.map(Method::name)) {
        assert_eq!(one["method"], name);
        let confusion: Vec<Vec<usize>> = serde_json::from_value(one["confusion"].clone()).unwrap();
        assert_eq!(confusion.concat().iter().sum::<usize>(), 8, "{name}");
        assert!(one["sites"].as_object().unwrap().keys().eq(["a", "b"]));
        let pretrains = one["losses"][0]["phase"] == "pretrain";
        assert_eq!(pretrains, name.ends_with("self-supervised") || name == "default", "{name}");
    }
    // Eight rounds of 16 recordings: at the server's speed of 4; four at the slower site's 1; and
    // as they come, which is once the faster site has sent seven.
    let time = |at: usize| methods[at]["simulated_time"]["mean"].as_f64().unwrap();
    assert_eq!([time(0), time(2), time(4)], [32.0, 64.0, 28.0]);
    assert_eq!(methods[8]["accuracy"]["mean"], 1.0);

    let text = run("--seeds 2 --methods nearest-neighbours").success().get_output().stdout.clone();
    let text = String::from_utf8(text).unwrap();
    assert!(
        text.contains("nearest-neighbours  1.000 ± 0.000") && text.contains("Figure 7"),
        "{text}"
    );
    for (flags, named) in [("--labeled 0", "--labeled"), ("--labeled 0.3", "other settings")] {
        let said = run(flags).failure().get_output().stderr.clone();
        assert!(String::from_utf8(said).unwrap().contains(named));
    }
    run("--labeled 0.3 --seeds 1 --methods nearest-neighbours --force").success();
}

#[test]
fn a_synchronous_round_is_the_mean_of_the_sites_updates() {
    let place = Place::with_sites(&["a", "b"]);
    let train = |changes: &str| {
        let changes = format!("pretrain.rounds = 0\n{changes}");
        place.train(&settings(Preset::Default, &changes), "run")
    };
    let alone = train("downstream = { rounds = 1, federated = false }");
    let together = train("downstream.rounds = 2\naggregation.synchronous = true");
    let stem = |weights: &Weights| weights.0["conv_stem.weight"].values.clone();
    let [a, b] = ["sites.0.", "sites.1."].map(|site| stem(&alone.weights.under(site)));
    assert_ne!(a, b);
    let mean: Vec<_> = a.iter().zip(b).map(|(a, b)| (a + b) / 2.0).collect();
    approx::assert_relative_eq!(stem(&together.weights)[..], mean[..], epsilon = 1e-6);
}
