//! The built-in model: what it knows, and that it stands wherever a run does.

use ssafl::data::simulator::{Defect, Scene, picture};
use ssafl::data::{Picture, Recording};
use ssafl::pipeline::Diagnoser;

use super::*;

const PAPERS_DEFECTS: [Defect; 4] =
    [Defect::Corona, Defect::Floating, Defect::Particle, Defect::Void];

fn simulated(defects: &[Defect], seed: usize) -> Sequence {
    Scene::at_site(seed % 4, defects, &mut Random::new(seed as u64)).sequence()
}

fn diagnoser() -> Diagnoser {
    Model::open("builtin").unwrap().load(&Device::cpu(), Watcher::NONE).unwrap()
}

/// Two recordings of each of these classes, in `data/CLASS/`.
fn place_with(classes: &[(&str, &[Defect])]) -> Place {
    let place = Place::with_sites(&[]);
    for (seed, (class, defects)) in classes.iter().flat_map(|one| [one; 2]).enumerate() {
        std::fs::create_dir_all(place.path(&format!("data/{class}"))).unwrap();
        let path = place.path(&format!("data/{class}/{seed}.npy"));
        data::write_npy(&path, &simulated(defects, seed)).unwrap();
    }
    place
}

fn write_picture(path: &Path, picture: &Picture) {
    let (width, height) = (picture.width() as u32, picture.height() as u32);
    let ink = image::GrayImage::from_raw(width, height, picture.ink().into()).unwrap();
    image::imageops::flip_vertical(&ink).save(path).unwrap();
}

#[test]
fn it_names_one_defect_or_two() {
    let mut diagnoser = diagnoser();
    let mut right = |defects: &[Defect], seed| {
        let found = diagnoser.diagnose(&simulated(defects, seed).levels, 128).unwrap();
        found.sources.len() == defects.len()
            && defects.iter().all(|defect| found.sources.iter().any(|name| name == defect.name()))
    };
    let [corona, floating, particle, void] = PAPERS_DEFECTS;
    let sets = [&[][..], &[corona], &[floating], &[particle], &[void], &[floating, particle]];
    for defects in sets {
        let count = (0..12).filter(|&seed| right(defects, seed)).count();
        assert!(count >= 9, "{defects:?}: {count} of 12");
    }
}

#[test]
fn a_model_that_is_trained_from_it_still_names_a_second_defect() {
    let place = Place::with_sites(&[]);
    let data = Dataset { entries: data::simulator::balanced(1, 3), test: None };
    let settings = Settings::default().with("downstream.rounds = 8\ndata.holdout = 0").unwrap();
    ssafl::pipeline::train(&Device::cpu(), &data, &settings, place.path("run"), drop).unwrap();
    let model = Model::open(place.path("run")).unwrap();
    let mut diagnoser = model.load(&Device::cpu(), Watcher::NONE).unwrap();
    let mut with_two = |defects: &[Defect]| {
        let mut sources =
            |seed| diagnoser.diagnose(&simulated(defects, seed).levels, 128).unwrap().sources;
        let is_right =
            |names: &Vec<String>| names.len() == 2 && names.iter().any(|it| it == "floating");
        (0..12).map(&mut sources).filter(is_right).count()
    };
    let counts = [with_two(&[Defect::Floating, Defect::Particle]), with_two(&[Defect::Floating])];
    assert!(counts[0] >= 9 && counts[1] <= 1, "{counts:?}");
}

#[test]
fn a_picture_of_a_recording_gets_its_class() {
    let place = Place::with_sites(&[]);
    for (seed, &defect) in PAPERS_DEFECTS.iter().cycle().take(16).enumerate() {
        let sequence = simulated(&[defect], seed);
        data::write_npy(&place.path(&format!("{seed:02}.npy")), &sequence).unwrap();
        let pattern = Recording::Sequence(sequence).by_level().unwrap();
        let drawn = picture(&pattern, &mut Random::new(seed as u64));
        write_picture(&place.path(&format!("{seed:02}.png")), &drawn);
    }
    let answers = json(place.ssafl("diagnose builtin . --json").assert().success());
    let pairs = answers.as_array().unwrap().chunks(2);
    let alike = pairs.filter(|pair| pair[0]["class"] == pair[1]["class"]).count();
    assert!(alike >= 14, "{answers:#}");
    assert!(answers.as_array().unwrap().iter().all(|answer| answer["warning"].is_null()));
}

#[test]
fn every_result_says_that_it_learned_from_simulation() {
    let place = place_with(&[("corona", &[Defect::Corona]), ("noise", &[])]);
    for line in [
        "diagnose builtin data",
        "diagnose builtin data --json",
        "diagnose builtin data --csv",
        "diagnose builtin data --by group --name-pattern {group}",
        "diagnose builtin data --by group --name-pattern {group} --csv",
        "evaluate builtin data",
        "evaluate builtin data --json --report",
    ] {
        let printed = place.ssafl(line).assert().success().get_output().stdout.clone();
        assert!(String::from_utf8(printed).unwrap().contains("simulation"), "{line}");
    }
    place.ssafl("export builtin --onnx model.onnx").assert().success();
    for (file, text) in [("report.html", "learned from simulation"), ("model.onnx", "simulation")] {
        let bytes = std::fs::read(place.path(file)).unwrap();
        assert!(String::from_utf8_lossy(&bytes).contains(text), "{file}");
    }
    place.ssafl("inspect data --run builtin --npy input.npy").assert().success();
}

#[test]
fn surface_counts_as_void_only_where_the_labels_do_not_tell_them_apart() {
    let evaluate = |classes: &[(&str, &[Defect])]| {
        json(place_with(classes).ssafl("evaluate builtin data --json").assert().success())
    };
    let merged = evaluate(&[("void", &[Defect::Surface]), ("noise", &[])]);
    assert_eq!(merged["counted_as"]["surface"], "void");
    assert_eq!(merged["classes"]["void"]["recall"], 1.0);
    assert!(merged["classes"]["surface"].is_null());
    let apart = evaluate(&[("void", &[Defect::Void]), ("surface", &[Defect::Surface])]);
    assert!(apart["counted_as"].is_null() && apart["classes"]["surface"].is_object());
}

#[test]
fn a_models_file_stands_for_its_run_and_a_folder_may_be_called_builtin() {
    let place = Place::with_sites(&["a"]);
    place.ssafl("train data --out builtin --config small.toml --device cpu").assert().success();
    std::fs::copy(place.path("builtin/model.safetensors"), place.path("alone.model")).unwrap();
    let evaluate = |run: &str| json(place.ssafl(&format!("evaluate {run} data --json")).assert());
    let of_folder = evaluate("./builtin");
    assert!(of_folder["learned_from"].is_null() && of_folder["seen_in_training"] != 0);
    assert_eq!(evaluate("builtin/model.safetensors"), of_folder);
    assert_eq!(evaluate("alone.model")["confusion"], of_folder["confusion"]);
    assert_eq!(evaluate("builtin")["learned_from"], "simulation");

    for run in ["builtin", "builtin/model.safetensors"] {
        let line = format!("train data --from {run} --out next --force --config small.toml");
        place.ssafl(&line).args(["--device", "cpu"]).assert().success();
    }
    assert_eq!(place.parts("next"), place.parts("builtin"));
    let answers = json(place.ssafl("diagnose next data/a/corona --json").assert());
    assert_eq!(answers[0]["sources"], serde_json::json!(["corona"]));
}

#[test]
fn its_file_is_within_four_megabytes() {
    assert!(include_bytes!("../../models/builtin.safetensors").len() <= 4_000_000);
}
