//! Each failure gives a clear error and leaves the last good checkpoint.

use std::cell::RefCell;

use ssafl::error::Error;
use ssafl::kernels::DeviceError;
use ssafl::watcher::Event;

use super::*;

/// Leaves a checkpoint in the middle of pretraining, and returns its bytes.
fn begin(place: &Place, settings: &Settings) -> Vec<u8> {
    let stopped = place.run(
        &*GPU,
        settings,
        "run",
        Start::New,
        Watcher { should_stop: &after(5), ..Watcher::NONE },
    );
    assert!(matches!(stopped, Err(Error::Stopped)));
    checkpoint(place)
}

fn checkpoint(place: &Place) -> Vec<u8> {
    std::fs::read(place.path("run/checkpoint.safetensors")).unwrap()
}

#[test]
fn a_lost_device_leaves_a_checkpoint_that_resumes() {
    let (place, settings) = (Place::with_sites(&["a", "b"]), settings(Preset::Default, ""));
    let (doomed, now) = (open(GpuOptions::default()), after(6));
    let destroy = || {
        if now() {
            doomed.device().destroy();
        }
        false
    };
    let lost = place.run(
        &doomed,
        &settings,
        "run",
        Start::New,
        Watcher { should_stop: &destroy, ..Watcher::NONE },
    );
    assert!(matches!(lost, Err(Error::Device(DeviceError::Lost(_)))), "{:?}", lost.err());
    let resumed = place.run(&*GPU, &settings, "run", Start::Resume, Watcher::NONE).unwrap();
    assert!(resumed.model == place.train_on(&*GPU, &settings, "whole").model);
}

#[test]
fn a_refused_run_leaves_the_earlier_checkpoint_untouched() {
    let (place, settings) = (Place::with_sites(&["a", "b"]), settings(Preset::Default, ""));
    let good = begin(&place, &settings);
    let refused = |gpu: &Gpu, settings: &Settings, start, expected: &[&str]| {
        let message =
            place.run(gpu, settings, "run", start, Watcher::NONE).err().unwrap().to_string();
        assert!(expected.iter().chain(&["hint: "]).all(|part| message.contains(part)), "{message}");
        assert!(checkpoint(&place) == good);
    };
    refused(&GPU, &settings, Start::New, &["already holds a run", "--force"]);
    refused(
        &GPU,
        &settings.with("seed = 5").unwrap(),
        Start::Resume,
        &["other settings", "seed = 5"],
    );
    refused(&GPU, &settings.with("sites.c.speed = 2").unwrap(), Start::Overwrite, &["site \"c\""]);
    let poor = open(GpuOptions { memory: Some(2 << 20), ..GpuOptions::default() });
    refused(&poor, &settings, Start::Overwrite, &["out of memory", "batch size"]);

    write_recording(&place.path("data/a/noise/0.npy"), "noise", &mut Random::new(9));
    refused(&GPU, &settings, Start::Resume, &["other data"]);
    std::fs::write(place.path("data/a/noise/0.npy"), "cut").unwrap();
    std::fs::write(place.path("data/b/unlabeled/scan.png"), "cut").unwrap();
    refused(&GPU, &settings, Start::Overwrite, &["0.npy", "scan.png"]);
    std::fs::create_dir(place.path("data/empty-yard")).unwrap();
    refused(&GPU, &settings, Start::Overwrite, &["empty-yard"]);
}

#[test]
fn a_loss_that_turns_nan_never_reaches_the_checkpoint() {
    let (place, settings) =
        (Place::with_sites(&["a"]), settings(Preset::Default, "downstream.learning_rate = 1e30"));
    for executor in executors() {
        let result = place.run(executor, &settings, "run", Start::Overwrite, Watcher::NONE);
        assert!(matches!(result, Err(Error::Diverged(_))), "{:?}", result.err());
        let (kept, journal) =
            ssafl::weights::load::<serde_json::Value>(&place.path("run/checkpoint.safetensors"))
                .unwrap();
        assert_eq!((kept.first_not_finite(), &journal["phase"]), (None, &"downstream".into()));
        assert!(!place.path("run/model.safetensors").exists());
    }
}

#[test]
fn a_collapsed_representation_is_reported() {
    let place = Place::with_sites(&["a"]);
    let mut blind = ssafl::weights::read(&pretrained()).unwrap();
    blind.0.get_mut("conv_head.weight").unwrap().values.fill(0.0);
    ssafl::weights::save(&place.path("blind.safetensors"), &blind, &()).unwrap();
    let collapses = |weights: PathBuf, name| {
        let settings =
            Settings { weights: weights.display().to_string(), ..settings(Preset::Default, "") };
        let events = RefCell::new(Vec::new());
        let watcher = Watcher { tell: &|event| events.borrow_mut().push(event), ..Watcher::NONE };
        place.run(&Cpu, &settings, name, Start::New, watcher).unwrap();
        events
            .take()
            .iter()
            .any(|event| matches!(event, Event::Warning(text) if text.contains("collapsed")))
    };
    assert!(collapses(place.path("blind.safetensors"), "blind"));
    assert!(!collapses(pretrained(), "sound"));
}
