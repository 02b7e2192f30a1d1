//! Whole jobs on the shaders that real GPUs get, and the choice of a device.

use ssafl::kernels::KernelFamily;

use super::*;

#[test]
fn a_federated_run_resumes_and_diagnoses_as_on_the_cpu() {
    let device: Device =
        open(GpuOptions { family: KernelFamily::Gpu, ..GpuOptions::default() }).into();
    // Batch statistics over eight values would magnify rounding until no two devices agree.
    let settings = settings(Preset::Default, "pretrain.rounds = 0\nfine_tuning.settled_from = 0");
    let place = Place::with_sites(&["a", "b"]);
    let whole = place.train_on(&device, &settings, "whole");

    let rounds = std::cell::Cell::new(0);
    let count = |event: Event| {
        rounds
            .set(rounds.get() + usize::from(matches!(event, Event::Advance { loss: Some(_), .. })))
    };
    let watcher = Watcher { tell: &count, should_stop: &|| rounds.get() >= 2 };
    let stopped = place.run(&device, &settings, "resumed", Start::New, watcher);
    assert!(matches!(stopped, Err(Error::Stopped)));
    place.run(&device, &settings, "resumed", Start::Resume, Watcher::NONE).unwrap();
    assert!(place.model("resumed").weights == whole.weights);

    place.train(&settings, "cpu");
    let losses =
        |run| Vec::from_iter(place.metrics(run).iter().filter_map(|it| it["loss"].as_f64()));
    assert!(losses("cpu").len() >= 4);
    approx::assert_abs_diff_eq!(losses("whole")[..], losses("cpu")[..], epsilon = 1e-2);

    let model = Model::open(place.path("whole")).unwrap();
    let [found, expected] =
        [device, Device::cpu()].map(|it| model.diagnose(&it, [place.path("data/a")]).unwrap());
    assert_eq!(found.len(), 24);
    for ((_, found), (_, expected)) in found.into_iter().zip(expected) {
        approx::assert_abs_diff_eq!(
            found.unwrap().confidence,
            expected.unwrap().confidence,
            epsilon = 1e-3
        );
    }
}

#[test]
fn the_default_job_asks_little_of_a_gpu_and_its_host() {
    let gpu = open(GpuOptions { family: KernelFamily::Gpu, ..GpuOptions::default() });
    let settings = Settings::default().with("downstream.rounds = 5").unwrap();
    let used = ssafl::bench::job(&gpu, &settings, 12).unwrap().device.unwrap();
    assert!(used.shaders <= 150 && used.dispatches_a_step <= 30.0, "{used:?}");
    // Three for a step, and two for a round of ten steps.
    assert!(used.uploads_a_step <= 3.2 && used.reads_a_round <= 1.0, "{used:?}");
}

/// Mesa's GL driver can pose as a virtual machine's GPU, with or without compute shaders.
#[cfg(target_os = "linux")]
#[test]
fn auto_passes_over_gl_and_an_adapter_without_compute_shaders() {
    let place = Place::with_sites(&["a"]);
    let gl = [("WGPU_BACKEND", "gl"), ("force_gl_renderer", "SVGA3D")];
    let old = [
        ("MESA_GL_VERSION_OVERRIDE", "3.3"),
        ("MESA_GLES_VERSION_OVERRIDE", "3.0"),
        ("MESA_EXTENSION_OVERRIDE", "-GL_ARB_compute_shader"),
    ];
    for variables in [gl.to_vec(), [&gl[..], &old].concat()] {
        let run = |line| place.ssafl(line).envs(variables.clone()).assert();
        let listed = &json(run("devices --json"))[0];
        assert!(listed["adapter"] == "SVGA3D" && listed["software"] == false, "{listed}");
        says(run("train data --out run --config small.toml --force").success(), "device: CPU");
        if variables.len() > gl.len() {
            says(
                run("train data --out gpu --device gpu").code(1),
                "does not offer compute shaders",
            );
        }
    }
}

#[test]
fn a_dump_lists_each_dispatch_beside_its_shader() {
    let place = Place::with_sites(&[]);
    place.ssafl("bench model --dump plans --kernel-family gpu --shape 32x32").assert().success();
    let read = |name: String| std::fs::read(place.path("plans").join(name)).unwrap();
    for job in ["train", "infer"] {
        let plan: Value = serde_json::from_slice(&read(format!("{job}.json"))).unwrap();
        let dispatches = plan["dispatches"].as_array().unwrap();
        assert!(dispatches.iter().any(|it| it["file"] == "tiled/main.wgsl" && it["macs"] != 0));
        for dispatch in dispatches {
            let [id, entry] = ["id", "entry"].map(|key| dispatch[key].as_str().unwrap());
            assert!(
                String::from_utf8(read(format!("{id}.wgsl")))
                    .unwrap()
                    .contains(&format!("fn {entry}("))
            );
            assert!(read(format!("{id}.spv")).starts_with(&0x0723_0203_u32.to_le_bytes()));
        }
    }
}
