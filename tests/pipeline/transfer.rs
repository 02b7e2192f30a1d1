//! The default recipe: heads on the built-in model's features, at sites that differ.

use super::*;

fn usual(changes: &str) -> Settings {
    Settings::default()
        .with("data.holdout = 0\ndownstream.rounds = 12")
        .unwrap()
        .with(changes)
        .unwrap()
}

/// One site for each of `classes`, which has no other.
fn one_class_a_site(classes: &[(&str, &str)]) -> Place {
    let place = Place::with_sites(&[]);
    for (name, looks) in classes {
        place.record(&format!("data/at-{name}/{name}/#.npy"), looks, 8);
    }
    place
}

#[test]
fn sites_with_one_class_each_teach_a_class_that_the_built_in_model_lacks() {
    let classes = [("corona", "corona"), ("loose-shield", "floating"), ("noise", "noise")];
    let place = one_class_a_site(&classes);
    let model = place.train(&usual("downstream.rounds = 90"), "run");
    let start = builtin_weights();
    assert_eq!(model.weights.0["bn1.running_mean"], start.0["bn1.running_mean"]);
    assert!(!model.weights.0.keys().any(|name| name.starts_with("gradient.")));
    for (name, looks) in classes {
        place.record(&format!("new/{name}/#.npy"), looks, 4);
    }
    let scores = json(place.ssafl("evaluate run new --json --device cpu").assert().success());
    assert_eq!(scores["accuracy"], 1.0);
}

#[test]
fn a_model_of_known_defects_alone_still_knows_noise() {
    let place = one_class_a_site(&[("corona", "corona"), ("floating", "floating")]);
    place.write("data/dataset.toml", "harmless = []");
    place.train(&usual(""), "run");
    place.record("quiet/#.npy", "noise", 1);
    let found = json(place.ssafl("diagnose run quiet --json --device cpu").assert().success());
    assert_eq!(found[0]["class"], "noise");
    assert!(found[0]["defect_probability"].as_f64() < Some(0.5), "{found}");
}

#[test]
fn a_site_with_labels_for_noise_alone_does_not_take_its_defects_for_noise() {
    let place = one_class_a_site(&[("floating", "floating"), ("noise", "noise")]);
    place.record("data/at-noise/unlabeled/#.npy", "corona", 40);
    place.train(&usual("downstream.rounds = 60"), "run");
    let found = json(
        place.ssafl("diagnose run data/at-noise/unlabeled --json --device cpu").assert().success(),
    );
    let without = usual("downstream.rounds = 60\ntransfer.label_propagation = false");
    place.train(&without, "plain");
    let plain = json(
        place
            .ssafl("diagnose plain data/at-noise/unlabeled --json --device cpu")
            .assert()
            .success(),
    );
    let quiet = |rows: &Value| {
        rows.as_array().unwrap().iter().filter(|row| row["class"] == "noise").count()
    };
    assert!(quiet(&found) <= quiet(&plain), "{} against {}", quiet(&found), quiet(&plain));
}

#[test]
fn corrected_sites_resume_exactly_and_train_alike_on_both_executors() {
    let (place, settings) = (Place::with_sites(&["a", "b"]), usual("sites.b.speed = 1.7"));
    let expected = place.train(&settings, "whole");
    let updates = std::cell::Cell::new(0);
    let tell = &|event| {
        updates.set(
            updates.get() + usize::from(matches!(event, Event::Advance { loss: Some(_), .. })),
        );
    };
    let watcher = Watcher { tell, should_stop: &|| updates.get() >= 7 };
    let stopped = place.run(&Device::cpu(), &settings, "broken", Start::New, watcher);
    assert!(matches!(stopped, Err(Error::Stopped)));
    place.run(&Device::cpu(), &settings, "broken", Start::Resume, Watcher::NONE).unwrap();
    assert!(place.model("broken") == expected);

    place.train_on(&gpu(), &settings, "shaders");
    let losses = |name| {
        place.metrics(name).iter().map(|line| line["loss"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    approx::assert_relative_eq!(
        losses("shaders")[..],
        losses("whole")[..],
        epsilon = 1e-4,
        max_relative = 1e-2
    );
}

#[test]
fn a_site_that_files_its_defects_as_noise_is_named_and_outvoted() {
    let place = Place::with_sites(&[]);
    for class in ["corona", "floating", "noise"] {
        for site in ["a", "b"] {
            place.record(&format!("data/{site}/{class}/#.npy"), class, 20);
        }
        place.record(&format!("data/careless/noise/{class}-#.npy"), class, 20);
        place.record(&format!("new/{class}/#.npy"), class, 4);
    }
    let model = place.train(&usual("downstream.rounds = 180"), "run");
    let named = place.metrics("run").into_iter().filter(|line| line["outvoted"] == true);
    let named: Vec<_> = named.map(|line| line["site"].clone()).collect();
    assert!(named.len() >= 10 && named.iter().all(|site| site == "careless"), "{named:?}");
    let report = std::fs::read_to_string(place.path("run/report.html")).unwrap();
    assert!(report.contains("Site careless: the other sites"));
    assert!(model.description["encoding"]["quiet"]["top"][1].as_u64() < Some(40));

    let found = json(place.ssafl("diagnose run new --json --device cpu").assert().success());
    for row in found.as_array().unwrap() {
        assert!(row["file"].as_str().unwrap().contains(row["class"].as_str().unwrap()), "{row}");
        assert_eq!(row["verdict"] == "defect", row["class"] != "noise", "{row}");
    }
}
