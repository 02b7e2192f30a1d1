//! `ssafl::pipeline`, as another program uses it.

use ssafl::data::{Recording, simulator};

use super::*;

#[test]
fn a_short_run_tells_five_simulated_classes_apart() {
    let place = Place::with_sites(&[]);
    let data =
        Dataset { entries: simulator::balanced(1, 10), test: Some(simulator::balanced(2, 5)) };
    let settings =
        &settings(Preset::Default, "downstream = { rounds = 60, work = '5 steps', batch = 16 }");
    let scores = ssafl::pipeline::train(&Device::cpu(), &data, settings, place.path("run"), drop);
    let scores = scores.unwrap().unwrap();
    println!("{:?}", scores.overall);
    // Chance is 0.2.
    assert!(scores.classes.len() == 5 && scores.overall.balanced_accuracy >= 0.7);
}

#[test]
fn training_needs_no_file_a_second_time() {
    let (place, settings) = (Place::with_sites(&["a"]), &settings(Preset::Default, ""));
    place.record("test/a/corona/#.npy", "corona", 3);
    let data = Dataset::load(place.path("data"), settings).unwrap();
    let data = data.with_test(place.path("test"), settings).unwrap();
    let remove_once_read = |event| {
        if matches!(event, Event::Stage { name: "preparing", .. }) && place.path("data").exists() {
            ["data", "test"]
                .iter()
                .for_each(|name| std::fs::remove_dir_all(place.path(name)).unwrap());
        }
    };
    let scores = ssafl::pipeline::train(
        &Device::cpu(),
        &data,
        settings,
        place.path("run"),
        remove_once_read,
    );
    assert!(!place.path("data").exists() && scores.unwrap().unwrap().overall.recordings == 3);
    assert!(std::fs::read_to_string(place.path("run/report.html")).unwrap().contains("image/png"));
}

#[test]
fn a_loaded_model_answers_for_an_array_as_for_its_file() {
    let place = Place::with_sites(&["a"]);
    place.train(&settings(Preset::Default, ""), "run");
    let model = Model::open(place.path("run")).unwrap();
    let mut diagnoser = model.load(&Device::cpu(), Watcher::NONE).unwrap();
    for file in ["data/a/corona/0.npy", "data/a/noise/0.npy"].map(|name| place.path(name)) {
        let Ok(Recording::Sequence(array)) = data::Source::file(&file).load() else { panic!() };
        let found = diagnoser.diagnose(&array.levels, array.phases).unwrap();
        let expected = model.diagnose(&Device::cpu(), [&file]).unwrap().remove(0).1.unwrap();
        assert_eq!(serde_json::json!(found), serde_json::json!(expected));
    }
    for (len, phases) in [(0, 32), (33, 32), (32, 0), (4096, 4096)] {
        let error = diagnoser.diagnose(&vec![1; len], phases).unwrap_err().to_string();
        assert!(error.contains(&format!("{len} levels in cycles of {phases}")), "{error}");
    }
}

#[test]
fn errors_name_flags_only_on_the_command_line() {
    let (place, settings) = (Place::with_sites(&["a"]), settings(Preset::Default, ""));
    place.train(&settings, "run");
    assert_eq!(Settings::of_run(place.path("run")).unwrap(), settings);
    let again = place.run(&Device::cpu(), &settings, "run", Start::New, Watcher::NONE);
    let error = again.unwrap_err().to_string();
    assert!(error.contains("`Start::Overwrite`") && !error.contains("--"), "{error}");
    says(place.ssafl("train data --out run --device cpu").assert().failure(), "with --force");
}
