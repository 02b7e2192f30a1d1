//! What a verdict promises.

use itertools::Itertools;
use serde_json::json;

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

    known_classes_get_verdicts_and_a_new_one_is_for_review(&place);
    probabilities_follow_from_the_description(&place);
    a_model_without_calibration_or_novelty_says_so(&place);
    sensors_come_worst_first_with_their_trends(&place);
    a_sensors_state_is_about_now(&place);
    what_passes_follows_the_harmless_training_recordings(&place);
}

fn known_classes_get_verdicts_and_a_new_one_is_for_review(place: &Place) {
    for (folder, class) in [("corona", "corona"), ("hum", "noise"), ("ramp", "ramp")] {
        place.record(&format!("new/{folder}/#.npy"), class, 40);
    }
    let [corona, hum, ramp] =
        ["corona", "hum", "ramp"].map(|class| diagnosed(place, &format!("run new/{class}")));
    assert!(count(&corona, "verdict", "defect") >= 34 && count(&hum, "verdict", "no_defect") >= 34);
    assert_eq!([count(&ramp, "unfamiliar", true), count(&ramp, "verdict", "review")], [40; 2]);

    let scores = json(place.ssafl("evaluate run new --json --device cpu").assert().success());
    let reviews = [&corona, &hum, &ramp].map(|answers| count(answers, "verdict", "review"));
    assert_eq!(scores["rates"]["review"]["count"], reviews.iter().sum::<usize>());
    assert_eq!([&scores["missed_defects"], &scores["rates"]["missed_defects"]["of"]], [0, 80]);
    assert_eq!([&scores["false_alarms"], &scores["rates"]["false_alarms"]["of"]], [0, 40]);
}

/// The recipe that an exported model follows, by way of one model for each shift of the phase.
fn probabilities_follow_from_the_description(place: &Place) {
    let Stored { weights, description } = place.model("run");
    let (calibration, shifts) =
        (&description["calibrations"][0], description["phase_shifts"].as_array().unwrap());
    assert_eq!((&calibration["recordings"], shifts.len()), (&20.into(), 8));
    place.record("floating-#.npy", "floating", 1);
    let log_odds = |run: &str| {
        let found = &diagnosed(place, &format!("{run} floating-10.npy"))[0]["probabilities"];
        (found["corona"].as_f64().unwrap() / found["hum"].as_f64().unwrap()).ln()
    };
    let uncalibrated = |shift: &Value| {
        let mut description = description.clone();
        (description["phase_shifts"], description["calibrations"]) = (json!([shift]), json!([]));
        ssafl::weights::save(&place.path("one/model.safetensors"), &weights, &description).unwrap();
        log_odds("one")
    };
    let expected = shifts.iter().map(uncalibrated).sum::<f64>()
        / 8.0
        / calibration["temperature"].as_f64().unwrap();
    approx::assert_relative_eq!(log_odds("run"), expected, epsilon = 1e-3);
}

/// As a fleet's coordinator stores it.
fn a_model_without_calibration_or_novelty_says_so(place: &Place) {
    let Stored { mut weights, mut description } = place.model("run");
    weights.0.retain(|name, _| !name.starts_with("familiar."));
    description["calibrations"] = json!([]);
    ssafl::weights::save(&place.path("bare/model.safetensors"), &weights, &description).unwrap();
    let mut saturated = Sequence { cycles: 600, phases: 32, levels: vec![255; 600 * 32] };
    saturated.levels[..1000].fill(0);
    data::write_npy(&place.path("saturated.npy"), &saturated).unwrap();
    let line = "diagnose bare new/corona/10.npy new/hum/10.npy saturated.npy --json --report";
    let answers = json(says(place.ssafl(line).assert().success(), "not calibrated"));
    assert_eq!([0, 1, 2].map(|at| &answers[at]["verdict"]), ["defect", "review", "review"]);
    assert!(answers[1]["reason"].as_str().unwrap().contains("too few labelled defects"));
}

fn sensors_come_worst_first_with_their_trends(place: &Place) {
    for (sensor, classes) in
        [("calm", ["noise"; 2]), ("healed", ["corona", "noise"]), ("worse", ["noise", "corona"])]
    {
        place.record(&format!("watch/{sensor}_202401#.npy"), classes[0], 4);
        place.record(&format!("watch/{sensor}_202402#.npy"), classes[1], 4);
    }
    let rows =
        diagnosed(place, "run watch --by group --name-pattern {group}_{date} --as-of 2024-02-13");
    let column = |key| rows.iter().map(|row| row[key].as_str().unwrap()).collect_vec();
    assert_eq!(column("group"), ["worse", "healed", "calm"]);
    assert_eq!(column("trend"), ["rising", "falling", "steady"]);
    assert_eq!((column("class")[0], column("last_date")[0]), ("corona", "2024-02-13"));
    says(place.ssafl("diagnose run watch --by group").assert().failure(), "--name-pattern");
}

fn a_sensors_state_is_about_now(place: &Place) {
    // Some recordings of a known class are for review, and rounding decides which. So these are
    // chosen by their own verdicts.
    let answers = diagnosed(place, "run new/corona new/hum");
    std::fs::create_dir(place.path("now")).unwrap();
    for (at, (name, verdict)) in [
        ("mended_20230110", "defect"),
        ("mended_20240210", "no_defect"),
        ("silent_20220210", "no_defect"),
        ("sudden_20240110", "no_defect"),
        ("sudden_20240210", "no_defect"),
        ("sudden_20240310", "defect"),
    ]
    .into_iter()
    .enumerate()
    {
        let chosen = answers.iter().filter(|one| one["verdict"] == verdict).nth(at).unwrap();
        let [from, to] =
            [chosen["file"].as_str().unwrap(), &format!("now/{name}.npy")].map(|it| place.path(it));
        std::fs::copy(from, to).unwrap();
    }
    let line = "run now --by group --name-pattern {group}_{date}";
    let column = |day: &str, key: &str| {
        let rows = diagnosed(place, &format!("{line}{day}"));
        rows.iter()
            .map(|row| row[key].as_str().map_or(row[key].to_string(), String::from))
            .collect_vec()
    };
    let then = |key| column(" --as-of 2024-03-10", key);
    assert_eq!(then("group"), ["sudden", "silent", "mended"]);
    assert_eq!(then("verdict"), ["defect", "review", "no_defect"]);
    assert_eq!(then("silent_days"), ["null", "759", "null"]);
    assert!(then("defect_probability")[0].parse::<f32>().unwrap() > 0.9);
    assert_eq!(column(" --as-of 2024-02-29", "verdict"), ["review", "no_defect", "no_defect"]);
    // Today, no recording says that a sensor is sound. A defect stays until one does.
    place.record("now/daily_202403#.npy", "noise", 3);
    let today = place.ssafl(&format!("diagnose {line} --json --device cpu")).assert().success();
    let today = json(today);
    let of =
        |name: &str| today.as_array().unwrap().iter().find(|row| row["group"] == name).unwrap();
    assert_eq!([&of("sudden")["verdict"], &of("daily")["verdict"]], ["defect", "review"]);
    let alone = line.replace("now", "now/silent_20220210.npy");
    says(
        place.ssafl(&format!("diagnose {alone} --fail-on review")).assert().code(3),
        "--as-of 2022-02-10",
    );
    let first = &diagnosed(place, "run now --name-pattern {group}_{date}")[3];
    assert_eq!([&first["group"], &first["date"]], ["mended", "2023-01-10"]);
}

/// They have 600 cycles and levels up to 11, which a model that knew no better would call deaf.
fn what_passes_follows_the_harmless_training_recordings(place: &Place) {
    let hum = data::Source::file(place.path("new/hum/10.npy")).load().unwrap();
    let hum = hum.sequence().unwrap();
    let fainter = hum.levels.iter().map(|level| level.div_ceil(2)).collect();
    let shorter = Sequence { cycles: 250, levels: hum.levels[..250 * 32].into(), ..*hum };
    data::write_npy(&place.path("a.npy"), &Sequence { levels: fainter, ..*hum }).unwrap();
    data::write_npy(&place.path("b.npy"), &shorter).unwrap();
    let answers = diagnosed(place, "run a.npy b.npy --kind sequence");
    for (answer, words) in answers.iter().zip_eq(["deaf", "300 are needed"]) {
        assert!(answer["reason"].as_str().unwrap().contains(words), "{answer}");
    }
}

#[test]
fn a_final_run_trains_on_every_label_and_keeps_its_calibration() {
    let place = trained();
    let line = "train data --out final --from run --final --set downstream.rounds=2 --device cpu \
                --set downstream.learning_rate=1e-6 --set fine_tuning.settled_from=0";
    says(place.ssafl(line).assert().success(), "calibration stays");
    assert_eq!(["run", "final"].map(|run| place.trained_on(run)), [188, 280]);
    let [first, last] =
        ["run", "final"].map(|run| place.model(run).description["calibrations"].take());
    assert_eq!(first, last);
    // Two rounds at this rate could not have learnt this anew.
    assert_eq!(
        json(place.ssafl("evaluate final data --json --device cpu").assert())["accuracy"],
        1.0
    );
    says(place.ssafl("train data --out run --from run --force").assert().failure(), "one folder");
}
