//! `no_defect` needs positive evidence, whatever the network says.

use std::io::Read;

use flate2::read::GzDecoder;
use ssafl::data::simulator::{Defect, Scene};

use super::*;

fn simulated(defects: &[Defect], seed: usize) -> Sequence {
    Scene::at_site(seed % 4, defects, &mut Random::new(seed as u64)).sequence()
}

/// A model of format 1 as the run `credulous`, whose network takes every recording for harmless.
fn with_credulous_model() -> Place {
    let (place, mut model) = (Place::with_sites(&[]), Vec::new());
    let packed = include_bytes!("fixtures/model-1.safetensors.gz");
    GzDecoder::new(&packed[..]).read_to_end(&mut model).unwrap();
    place.write("credulous/model.safetensors", model);
    let Stored { mut weights, mut description } = place.model("credulous");
    weights.0.retain(|name, _| !name.starts_with("familiar."));
    description["harmless"] = description["classes"].clone();
    ssafl::weights::save(&place.path("credulous/model.safetensors"), &weights, &description)
        .unwrap();
    place
}

/// Recordings that may hide a defect, each with a word of its reason.
fn spoilt() -> Vec<(&'static str, Sequence)> {
    let (noise, particle) = (simulated(&[], 0), simulated(&[Defect::Particle], 0));
    let changed = |change: &dyn Fn(usize, u8) -> u8| {
        let levels = noise.levels.iter().enumerate().map(|(cell, &level)| change(cell, level));
        Sequence { levels: levels.collect(), ..noise }
    };
    // Four pulses in each active cycle, no larger than the noise's strays.
    let in_cycles = |active: fn(usize) -> bool| {
        changed(&|cell, level| if active(cell / 128) && cell % 32 == 5 { 30 } else { level })
    };
    vec![
        ("dead", changed(&|cell, _| if cell == 77 { 90 } else { 0 })),
        ("deaf", changed(&|_, level| level.min(1))),
        ("deaf", changed(&|cell, _| particle.levels[cell] / 10)),
        ("stuck", changed(&|_, level| 60 * level.min(1))),
        ("50 cycles", Sequence { cycles: 50, levels: noise.levels[..50 * 128].into(), ..noise }),
        ("far above", changed(&|cell, level| if cell % 46_001 == 9 { 245 } else { level })),
        ("few cycles", in_cycles(|cycle| (900..936).contains(&cycle))),
        ("few cycles", in_cycles(|cycle| cycle % 100 == 0)),
    ]
}

fn assert_reviewed(answer: &Value, word: &str) {
    let reason = answer["reason"].as_str().unwrap_or_default();
    assert!(answer["verdict"] == "review" && reason.contains(word), "no {word:?} in {answer}");
}

#[test]
fn a_stored_model_passes_only_what_a_sound_sensor_recorded_in_full() {
    let (place, spoilt) = (with_credulous_model(), spoilt());
    let sound = (0..60).map(|seed| simulated(&[], seed));
    std::fs::create_dir(place.path("new")).unwrap();
    for (at, sequence) in spoilt.iter().map(|one| one.1.clone()).chain(sound).enumerate() {
        data::write_npy(&place.path(&format!("new/{at:02}.npy")), &sequence).unwrap();
    }
    let diagnose =
        |line: &str| place.ssafl(&format!("diagnose {line} --kind sequence --device cpu")).assert();
    let answers = json(diagnose("credulous new --json").success());
    let (reviewed, sound) = answers.as_array().unwrap().split_at(spoilt.len());
    reviewed.iter().zip(&spoilt).for_each(|(answer, (word, _))| assert_reviewed(answer, word));
    // Noise may bunch by chance.
    let passes = |one: &&Value| one["verdict"] == "no_defect" && one["reason"].is_null();
    let passed: Vec<_> =
        sound.iter().filter(passes).map(|one| one["file"].as_str().unwrap()).collect();
    assert!(passed.len() >= 58, "{sound:#?}");
    let other_range = json(diagnose(&format!("credulous {} --json --range 0,300", passed[0])));
    assert_reviewed(&other_range[0], "0 to 300");

    let answers = json(diagnose("builtin new --json").success());
    assert!((0..spoilt.len()).all(|at| answers[at]["verdict"] != "no_defect"), "{answers:#}");
    assert_reviewed(&answers[0], "dead");

    for form in ["--csv", "--report"] {
        let printed = diagnose(&format!("credulous new/04.npy {form}")).success();
        assert!(String::from_utf8_lossy(&printed.get_output().stdout).contains("too short"));
    }
    assert!(std::fs::read_to_string(place.path("report.html")).unwrap().contains("too short"));

    diagnose(&format!("credulous {} --fail-on review", passed[0])).success();
    diagnose("credulous new --fail-on defect").success();
    diagnose("credulous new --fail-on review").code(3);
    data::write_npy(&place.path("floating.npy"), &simulated(&[Defect::Floating], 1)).unwrap();
    diagnose("builtin floating.npy --fail-on defect").code(3);
}

#[test]
fn a_recording_that_was_not_synchronised_is_not_passed() {
    let place = with_credulous_model();
    let Stored { weights, mut description } = place.model("credulous");
    description["learned_from"] = "simulation".into();
    ssafl::weights::save(&place.path("any/model.safetensors"), &weights, &description).unwrap();
    let row = |value: fn(usize) -> usize| {
        (0..250).map(|at| format!("{} ", value(at))).collect::<String>()
    };
    for said in ["No", "Yes"] {
        let times: String = (0..250).map(|at| format!("{:.2} ", f64::from(at) * 0.08)).collect();
        let screen = format!(
            "<time version=\"1\"><date>2024-01-31</date><time>09:05:00</time><sweep_rate>50</sweep_rate>\
             <persistency>3000</persistency><synchronized>{said}</synchronized><times>{times}</times>\
             <quantity>{}</quantity><pixel>{}</pixel></time>",
            row(|_| 40),
            row(|at| 190 + at % 20)
        );
        place.write(&format!("new/{said}.xml"), screen);
    }
    let answers = json(place.ssafl("diagnose any new --json --device cpu").assert().success());
    assert_reviewed(&answers[0], "not synchronised");
    assert_eq!([&answers[1]["verdict"], &answers[1]["date"]], ["no_defect", "2024-01-31T09:05:00"]);
}

#[test]
fn a_handful_of_labels_passes_nothing_and_claims_little() {
    let place = Place::with_sites(&[]);
    for class in ["corona", "noise"] {
        place.record(&format!("data/{class}/#.npy"), class, 8);
    }
    let line = "train data --out run --config small.toml --holdout 0 --set downstream.rounds=60";
    says(place.ssafl(line).args(["--device", "cpu"]).assert().success(), "60 labelled defects");
    let answers = json(place.ssafl("diagnose run data --json --device cpu").assert().success());
    let answers = answers.as_array().unwrap();
    let confidence: f64 = answers.iter().map(|one| one["confidence"].as_f64().unwrap()).sum();
    assert!(confidence / 16.0 < 0.92, "{answers:#?}");
    assert!(answers[..8].iter().all(|answer| answer["verdict"] == "defect"), "{answers:#?}");
    answers[8..].iter().for_each(|answer| assert_reviewed(answer, "the model"));
}

#[test]
fn training_stops_where_it_is_not_clear_which_classes_are_harmless() {
    let with = |classes: &[&str], stated: &str| {
        let place = Place::with_sites(&[]);
        for class in classes {
            place.record(&format!("data/{class}/#.npy"), class, 4);
        }
        place.write("data/dataset.toml", stated);
        place.ssafl("train data --out run --config small.toml --device cpu").assert()
    };
    for quiet in ["background", "healthy", "정상", "hum"] {
        says(with(&["corona", quiet], "").failure(), &format!("harmless = [\"{quiet}\"]"));
    }
    let beside_noise = with(&["corona", "noise", "no_pd"], "").failure();
    says(beside_noise, "harmless = [\"no_pd\", \"noise\"]");
    says(with(&["corona", "healthy"], "harmless = ['helthy']").failure(), "not clear");
    let misspelt = with(&["corona", "healthy", "noise"], "harmless = ['helthy', 'noise']");
    says(misspelt.failure(), "not clear");
    with(&["corona", "healthy"], "harmless = ['healthy']").success();
    with(&["corona", "bushing"], "harmless = []").success();
    with(&["corona", "floating"], "").success();
}

#[test]
fn sites_with_different_ranges_are_remarked() {
    let place = Place::with_sites(&["a", "b"]);
    place.write("data/b/dataset.toml", "range = [0, 1023]");
    let run = place.ssafl("train data --out run --config small.toml --device cpu").assert();
    says(says(run.success(), "the sites have different amplitude ranges"), "at \"b\"");
}
