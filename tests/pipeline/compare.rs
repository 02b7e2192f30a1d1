//! `ssafl compare`

use ssafl::compare::{Compare, Comparison, Method, Spread};
use ssafl::error::Error;
use ssafl::federation::Phase;

use super::*;

fn compare(place: &Place, name: &str, labeled: f64, watcher: Watcher) -> Result<Comparison> {
    Compare {
        executor: &Cpu,
        paper: &Settings::for_comparison().with(SMALL).unwrap(),
        standardised: true,
        ours: &settings(Preset::Default, ""),
        methods: &[Method::SynchronousSelfSupervised, Method::Default],
        seeds: &[3],
        labeled,
        speeds: &[1.0, 4.0],
        entries: &data::scan(&place.path("data"), None)?,
        test: None,
        folder: &place.path(name),
        overwrite: false,
        watcher,
    }
    .run()
}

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
    let Comparison { methods, classes, .. } = serde_json::from_slice(&json).unwrap();
    assert_eq!(methods.iter().map(|one| one.method).collect::<Vec<_>>(), Method::USUAL);
    assert_eq!(classes, ["corona", "noise"]);
    for one in &methods {
        assert_eq!(one.overall.confusion.concat().iter().sum::<usize>(), 8, "{:?}", one.method);
        assert_eq!(one.sites.keys().collect::<Vec<_>>(), ["a", "b"]);
        let pretrains = one.losses.iter().any(|loss| loss.phase == Phase::Pretrain);
        let name = one.method.name();
        assert_eq!(pretrains, name.ends_with("self-supervised") || name == "default", "{name}");
    }
    // Eight rounds of 16 recordings: at the server's speed of 4; four at the slower site's 1; and
    // as they come, which is once the faster site has sent seven.
    let time = |at: usize| methods[at].simulated_time.mean.unwrap();
    assert_eq!([time(0), time(2), time(4)], [32.0, 64.0, 28.0]);
    assert_eq!(methods[8].overall.accuracy.mean, Some(1.0));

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
fn a_comparison_stopped_again_and_again_ends_as_an_uninterrupted_one() {
    let place = Place::with_sites(&["a", "b"]);
    let mut whole = compare(&place, "whole", 0.5, Watcher::NONE).unwrap();
    let mut stops = 0;
    let mut resumed = loop {
        let watcher = Watcher { should_stop: &after(16 + 4 * stops), ..Watcher::NONE };
        match compare(&place, "broken", 0.5, watcher) {
            Err(Error::Stopped) => stops += 1,
            result => break result.unwrap(),
        }
    };
    assert!(stops >= 2, "only {stops} stops");
    for one in whole.methods.iter_mut().chain(&mut resumed.methods) {
        one.real_seconds = Spread::of([]);
    }
    assert_eq!(format!("{resumed:.9?}"), format!("{whole:.9?}"));
}

#[test]
fn a_synchronous_round_is_the_mean_of_the_sites_updates() {
    let place = Place::with_sites(&["a", "b"]);
    let train = |changes: &str| {
        let changes = format!("pretrain.rounds = 0\n{changes}");
        place.train(&settings(Preset::Default, &changes), "run").model
    };
    let alone = train("downstream = { rounds = 1, federated = false }");
    let together = train("downstream.rounds = 2\naggregation.synchronous = true");
    let stem = |weights: &ssafl::kernels::Weights| weights.0["conv_stem.weight"].values.clone();
    let [a, b] = ["a", "b"].map(|site| stem(&alone.weights_of(Some(site)).unwrap()));
    assert_ne!(a, b);
    let mean: Vec<_> = a.iter().zip(b).map(|(a, b)| (a + b) / 2.0).collect();
    approx::assert_relative_eq!(stem(&together.weights)[..], mean[..], epsilon = 1e-6);
}
