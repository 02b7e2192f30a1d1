//! Each failure gives a clear error and leaves the last good checkpoint.

use std::cell::RefCell;

use ssafl::kernels::DeviceError;

use super::*;

/// Leaves a checkpoint in the middle of pretraining, and returns its bytes.
fn begin(place: &Place, settings: &Settings) -> Vec<u8> {
    let stopped = place.run(
        &gpu(),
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
        &doomed.clone().into(),
        &settings,
        "run",
        Start::New,
        Watcher { should_stop: &destroy, ..Watcher::NONE },
    );
    assert!(matches!(lost, Err(Error::Device(DeviceError::Lost(_)))), "{:?}", lost.err());
    place.run(&gpu(), &settings, "run", Start::Resume, Watcher::NONE).unwrap();
    assert!(place.model("run") == place.train_on(&gpu(), &settings, "whole"));
}

#[test]
fn a_gpu_that_was_chosen_automatically_gives_way_to_the_cpu_only_before_training() {
    let (place, settings) = (Place::with_sites(&["a"]), settings(Preset::Default, ""));
    let causes = RefCell::new(Vec::new());
    let tell = &|event| {
        if let Event::Fallback(cause) = event {
            causes.borrow_mut().push(cause);
        }
    };
    let watcher = Watcher { tell, ..Watcher::NONE };
    let poor = Device::from(open(GpuOptions { memory: Some(2 << 20), ..GpuOptions::default() }))
        .automatic();
    place.run(&poor, &settings, "run", Start::New, watcher).unwrap();
    assert!(place.model("run") == place.train(&settings, "cpu"));
    let model = Model::open(place.path("run")).unwrap();
    model.load(&poor, watcher).unwrap();
    model.evaluate(&poor, &model.list_data(place.path("data")).unwrap(), watcher).unwrap();
    assert!(matches!(causes.take()[..], [DeviceError::OutOfMemory(_), _, _]));

    // Lost when the folder is begun, and lost after a round.
    for (name, goes_on) in [("early", true), ("late", false)] {
        let doomed = open(GpuOptions::default());
        let tell = &|event| match event {
            Event::Stage { name: "pretraining", .. } if goes_on => doomed.device().destroy(),
            Event::Advance { loss: Some(_), .. } => doomed.device().destroy(),
            _ => {}
        };
        let device = Device::from(doomed.clone()).automatic();
        let result = place.run(&device, &settings, name, Start::New, Watcher { tell, ..watcher });
        assert_eq!(result.is_ok(), goes_on, "{:?}", result.err());
    }
}

#[test]
fn a_refused_run_leaves_the_earlier_checkpoint_untouched() {
    let (place, settings) = (Place::with_sites(&["a", "b"]), settings(Preset::Default, ""));
    let good = begin(&place, &settings);
    let refused = |gpu: &Gpu, settings: &Settings, start, expected: &[&str]| {
        let message = place
            .run(&gpu.clone().into(), settings, "run", start, Watcher::NONE)
            .err()
            .unwrap()
            .to_string();
        assert!(expected.iter().chain(&["hint: "]).all(|part| message.contains(part)), "{message}");
        assert!(checkpoint(&place) == good);
    };
    refused(&GPU, &settings, Start::New, &["already holds a run", "Start::Overwrite"]);
    refused(
        &GPU,
        &settings.with("seed = 5").unwrap(),
        Start::Resume,
        &["other settings", "seed = 5"],
    );
    refused(&GPU, &settings.with("sites.c.speed = 2").unwrap(), Start::Overwrite, &["site \"c\""]);
    let poor = open(GpuOptions { memory: Some(2 << 20), ..GpuOptions::default() });
    refused(&poor, &settings, Start::Overwrite, &["out of memory", "batch size"]);

    place.record("data/a/floating/#.npy", "floating", 4);
    refused(&GPU, &settings, Start::Resume, &["other data", "class \"floating\""]);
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
    for device in devices() {
        let result = place.run(&device, &settings, "run", Start::Overwrite, Watcher::NONE);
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
    let mut blind = pretrained();
    blind.0.get_mut("conv_head.weight").unwrap().values.fill(0.0);
    ssafl::weights::save(&place.path("blind.safetensors"), &blind, &()).unwrap();
    let collapses = |weights: &str, name| {
        let settings = settings(Preset::Default, &format!("weights = {weights:?}"));
        let events = RefCell::new(Vec::new());
        let watcher = Watcher { tell: &|event| events.borrow_mut().push(event), ..Watcher::NONE };
        place.run(&Device::cpu(), &settings, name, Start::New, watcher).unwrap();
        events
            .take()
            .iter()
            .any(|event| matches!(event, Event::Warning(text) if text.contains("collapsed")))
    };
    assert!(collapses(place.path("blind.safetensors").to_str().unwrap(), "blind"));
    assert!(!collapses("pretrained", "sound"));
}
