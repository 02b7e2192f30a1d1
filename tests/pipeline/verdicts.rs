//! What a verdict promises.

use itertools::Itertools;
use ssafl::data::encoding::Encoder;
use ssafl::diagnose::{Diagnoser, TrainedModel};
use ssafl::train::{Inference, Output, Samples};

use super::*;

/// Enough labels for validation, and `hum` as the harmless class.
fn trained() -> Place {
    let place = Place::with_sites(&[]);
    place.write("data/dataset.toml", "harmless = ['Hum']");
    for site in ["a", "b"] {
        place.record(&format!("data/{site}/corona/#.npy"), "corona", 70);
        place.record(&format!("data/{site}/hum/#.npy"), "noise", 70);
    }
    let line = "train data --out run --config small.toml --set downstream.rounds=150 --device cpu";
    place.ssafl(line).assert().success();
    place
}

fn diagnosed(place: &Place, arguments: &str) -> Vec<Value> {
    let answers = place.ssafl(&format!("diagnose {arguments} --json --device cpu")).assert();
    serde_json::from_value(json(answers.success())).unwrap()
}

fn count(answers: &[Value], key: &str, value: impl Into<Value> + Copy) -> usize {
    answers.iter().filter(|answer| answer[key] == value.into()).count()
}

#[test]
fn verdicts_can_be_acted_on() {
    let place = trained();
    let model = RunFolder::new(&place.path("run")).model().unwrap();
    known_classes_get_verdicts_and_a_new_one_is_for_review(&place);
    probabilities_follow_from_the_description(&place, &model);
    a_model_of_the_first_release_still_answers(&place, &model);
    sensors_come_worst_first_with_their_trends(&place);
}

fn known_classes_get_verdicts_and_a_new_one_is_for_review(place: &Place) {
    for (folder, class) in [("corona", "corona"), ("hum", "noise"), ("floating", "floating")] {
        place.record(&format!("new/{folder}/#.npy"), class, 40);
    }
    let [corona, hum, floating] =
        ["corona", "hum", "floating"].map(|class| diagnosed(place, &format!("run new/{class}")));
    assert!(count(&corona, "verdict", "defect") >= 34 && count(&hum, "verdict", "no_defect") >= 34);
    assert_eq!(
        [count(&floating, "unfamiliar", true), count(&floating, "verdict", "review")],
        [40; 2]
    );

    let scores = json(place.ssafl("evaluate run new --json --device cpu").assert().success());
    let reviews = [&corona, &hum, &floating].map(|answers| count(answers, "verdict", "review"));
    assert_eq!(scores["rates"]["review"]["count"], reviews.iter().sum::<usize>());
    assert_eq!([&scores["missed_defects"], &scores["rates"]["missed_defects"]["of"]], [0, 80]);
    assert_eq!([&scores["false_alarms"], &scores["rates"]["false_alarms"]["of"]], [0, 40]);
}

/// The recipe that an exported model follows, by way of the plain softmax.
fn probabilities_follow_from_the_description(place: &Place, model: &TrainedModel) {
    let (description, source) =
        (&model.description, data::Source::file(place.path("new/floating/10.npy")));
    let calibration = description.calibration_of(None).unwrap();
    assert_eq!((calibration.recordings, description.phase_shifts.len()), (20, 8));
    let input = Encoder::new(description.input).encode(&[&source]).remove(0).unwrap().values;
    let mut samples = Samples::new(input.len(), 0);
    for &shift in &description.phase_shifts {
        let mut rolled = input.clone();
        rolled.chunks_mut(32).for_each(|row| row.rotate_right(shift));
        samples.extend(&Cpu, &rolled).unwrap();
    }
    let (backbone, output) = (description.backbone, Output::Probabilities(2));
    let network = Inference::new(&Cpu, backbone, description.input, output, &model.weights, 8);
    let rows = network.unwrap().run(&samples, &(0..8).collect_vec()).unwrap();
    let log_odds = rows.iter().map(|row| (row[0] / row[1]).ln() / 8.0).sum::<f32>();

    let found = Diagnoser::new(&Cpu, model, None).unwrap().diagnose(&[&source]).unwrap().remove(0);
    let found = found.unwrap().probabilities;
    let expected = log_odds / calibration.temperature;
    approx::assert_relative_eq!((found["corona"] / found["hum"]).ln(), expected, epsilon = 1e-3);
}

fn a_model_of_the_first_release_still_answers(place: &Place, model: &TrainedModel) {
    let mut weights = model.weights.clone();
    weights.0.retain(|name, _| !name.starts_with("familiar."));
    let description = serde_json::json!({
        "backbone": "small", "input": model.description.input, "kinds": ["sequence"],
        "classes": ["corona", "noise"], "sites": [],
    });
    ssafl::weights::save(&place.path("old/model.safetensors"), &weights, &description).unwrap();
    let mut saturated = Sequence { cycles: 600, phases: 32, levels: vec![255; 600 * 32] };
    saturated.levels[..1000].fill(0);
    data::write_npy(&place.path("saturated.npy"), &saturated).unwrap();
    let line = "diagnose old new/corona/10.npy new/hum/10.npy saturated.npy --json --report";
    let answers = json(says(place.ssafl(line).assert().success(), "not calibrated"));
    assert_eq!([0, 1, 2].map(|at| &answers[at]["verdict"]), ["defect", "no_defect", "review"]);
}

fn sensors_come_worst_first_with_their_trends(place: &Place) {
    for (sensor, classes) in
        [("calm", ["noise"; 2]), ("healed", ["corona", "noise"]), ("worse", ["noise", "corona"])]
    {
        place.record(&format!("watch/{sensor}_202401#.npy"), classes[0], 4);
        place.record(&format!("watch/{sensor}_202402#.npy"), classes[1], 4);
    }
    let rows = diagnosed(place, "run watch --by group --name-pattern {group}_{date}");
    let column = |key| rows.iter().map(|row| row[key].as_str().unwrap()).collect_vec();
    assert_eq!(column("group"), ["worse", "healed", "calm"]);
    assert_eq!(column("trend"), ["rising", "falling", "steady"]);
    assert_eq!((column("class")[0], column("last_date")[0]), ("corona", "2024-02-13"));
    says(place.ssafl("diagnose run watch --by group").assert().failure(), "--name-pattern");
}

#[test]
fn a_final_run_trains_on_every_label_and_keeps_its_calibration() {
    let place = trained();
    let line = "train data --out final --from run --final --set downstream.rounds=2 --device cpu";
    says(place.ssafl(line).assert().success(), "calibration stays");
    let [first, last] = ["run", "final"].map(|name| RunFolder::new(&place.path(name)));
    assert_eq!([first.trained_on().len(), last.trained_on().len()], [188, 280]);
    let [first, last] = [first, last].map(|run| run.model().unwrap().description.calibrations);
    assert_eq!(first, last);
    // Two rounds could not have learnt this anew.
    assert_eq!(
        json(place.ssafl("evaluate final data --json --device cpu").assert())["accuracy"],
        1.0
    );
    says(place.ssafl("train data --out run --from run --force").assert().failure(), "one folder");
}
