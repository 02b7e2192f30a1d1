//! What the federation promises.

use super::*;

#[test]
fn one_site_with_alpha_zero_is_local_training() {
    let place = Place::with_sites(&["a"]);
    let federated = settings(Preset::Default, "aggregation.alpha = 0");
    let local = federated.with("downstream.federated = false").unwrap();
    for device in &devices() {
        let [federated, local] =
            [&federated, &local].map(|settings| place.train_on(device, settings, "run"));
        assert!(local.weights.under("sites.0.") == federated.weights);
    }
}

#[test]
fn alpha_weighs_the_old_global_model() {
    let place = Place::with_sites(&["a"]);
    let after_one_round = |alpha: f32| {
        let changes =
            format!("pretrain.rounds = 0\ndownstream.rounds = 1\naggregation.alpha = {alpha}");
        place.train(&settings(Preset::Default, &changes), &changes.replace('\n', "")).weights
    };
    let start = builtin_weights();
    let (update, mixed) = (after_one_round(0.0), after_one_round(0.9));
    for name in ["conv_stem.weight", "bn1.running_mean"] {
        let [old, new, mixed] = [&start, &update, &mixed].map(|weights| &weights.0[name].values);
        assert_ne!(old, new);
        let expected: Vec<_> =
            old.iter().zip(new).map(|(old, new)| 0.9 * old + 0.1 * new).collect();
        approx::assert_relative_eq!(mixed[..], expected[..], epsilon = 1e-6);
    }
}

#[test]
fn updates_arrive_by_each_sites_own_speed_batch_and_work() {
    let place = Place::with_sites(&["a", "b"]);
    // A round takes site a 16 / 2 units of time, and site b one epoch of its 12 labelled recordings.
    let own = "pretrain.rounds = 0\ndownstream.rounds = 5\nsites.a.speed = 2\nsites.b = { work = '1 epoch', batch = 5 }";
    place.train(&settings(Preset::Default, own), "run");
    let line = |line: &serde_json::Value| {
        format!("{} {} {}", line["site"], line["time"], line["staleness"]).replace('"', "")
    };
    let order: Vec<_> = place.metrics("run").iter().map(line).collect();
    assert_eq!(order, ["a 8.0 0", "b 12.0 1", "a 16.0 1", "a 24.0 0", "b 24.0 2"]);
}

#[test]
fn a_run_stopped_again_and_again_ends_as_an_uninterrupted_one() {
    let place = Place::with_sites(&["a", "b"]);
    for (preset, device) in
        [Preset::Default, Preset::Paper].into_iter().flat_map(|p| devices().map(|d| (p, d)))
    {
        let settings = settings(preset, "input = 'pattern'\nsites.b.speed = 1.7");
        let expected = place.train_on(&device, &settings, "whole");
        let mut stops = 0;
        loop {
            // Later each time, so that stops fall inside rounds and between them, in both phases.
            let (should_stop, start) =
                (after(4 + stops), if stops == 0 { Start::Overwrite } else { Start::Resume });
            match place.run(
                &device,
                &settings,
                "broken",
                start,
                Watcher { should_stop: &should_stop, ..Watcher::NONE },
            ) {
                Err(Error::Stopped) => stops += 1,
                result => break drop(result.unwrap()),
            }
        }
        assert!(stops >= 4, "only {stops} stops");
        assert!(place.model("broken") == expected);
        assert_eq!(place.metrics("broken"), place.metrics("whole"));
    }
}

#[test]
fn the_paper_preset_leaves_the_backbone_alone_and_gives_each_site_a_head() {
    let place = Place::with_sites(&["a", "b"]);
    let settings = settings(Preset::Paper, "downstream = { rounds = 15, learning_rate = 3e-3 }");
    let evaluation =
        place.run(&Device::cpu(), &settings, "run", Start::New, Watcher::NONE).unwrap();
    let model = place.model("run");
    let backbone = pretrained();
    assert!(backbone.0.iter().all(|(name, values)| model.weights.0[name] == *values));
    let head = |site: usize| &model.weights.0[&format!("sites.{site}.mlp.output.weight")];
    assert_ne!(head(0), head(1));
    says(place.ssafl("diagnose run data/a --device cpu").assert().failure(), "with --site");
    assert_eq!(evaluation.unwrap().overall.accuracy, 1.0);
}

#[test]
fn a_run_begun_on_one_executor_continues_on_the_other() {
    // Training the whole network would let the executors' rounding grow.
    let (place, settings) =
        (Place::with_sites(&["a", "b"]), settings(Preset::Default, "downstream.frozen = true"));
    place.train(&settings, "whole");
    let losses = |name| {
        place.metrics(name).iter().map(|line| line["loss"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let [cpu, gpu] = &devices();
    for (first, second) in [(cpu, gpu), (gpu, cpu)] {
        let watcher = Watcher { should_stop: &after(6), ..Watcher::NONE };
        assert!(matches!(
            place.run(first, &settings, "moved", Start::Overwrite, watcher),
            Err(Error::Stopped)
        ));
        assert!(!losses("moved").is_empty());
        place.run(second, &settings, "moved", Start::Resume, Watcher::NONE).unwrap();
        approx::assert_relative_eq!(losses("moved")[..], losses("whole")[..], max_relative = 1e-3);
    }
}

#[test]
fn a_model_does_not_depend_on_the_threads() {
    let (place, settings) = (Place::with_sites(&["a", "b"]), settings(Preset::Default, ""));
    let [one, many] = [1, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| place.train(&settings, "run"))
    });
    assert!(one == many);
}
