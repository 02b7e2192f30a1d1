//! The binary, as a user runs it.

use std::io::{BufRead, BufReader, Write};

use super::*;

#[test]
fn trains_evaluates_and_diagnoses() {
    let place = Place::with_sites(&["a", "b"]);
    let run = |line: &str| place.ssafl(line).assert();
    run("train data --out run --config small.toml --set downstream.rounds=150").success();
    says(run("train data --out run --resume").success(), "has finished");

    let scores = json(says(run("evaluate run data --json").success(), "trained on 24 of these 32"));
    assert_eq!(scores["confusion"], serde_json::json!([[16, 0], [0, 16]]));
    assert_eq!(
        (&scores["sites"]["b"]["accuracy"], &scores["missed_defects"]),
        (&1.0.into(), &0.into())
    );

    let on =
        |device| json(run(&format!("diagnose run data/a/corona/0.npy --json --device {device}")));
    let [cpu, gpu] = ["cpu", "gpu"].map(|device| on(device)[0]["confidence"].as_f64().unwrap());
    approx::assert_relative_eq!(cpu, gpu, epsilon = 1e-4);

    let mut random = Random::new(77);
    write_recording(&place.path("=new/1.NPY"), "corona", &mut random);
    write_recording(&place.path("=new/2.npy"), "noise", &mut random);
    data::write_npy(
        &place.path("=new/3.npy"),
        &Sequence { cycles: 900, phases: 64, levels: vec![0; 900 * 64] },
    )
    .unwrap();
    std::fs::write(place.path("=new/4.npy"), "cut").unwrap();
    image::GrayImage::new(32, 32).save(place.path("=new/5.png")).unwrap();
    let answers = json(says(run("diagnose run =new --json").failure(), "4.npy"));
    let column = |key: &str| {
        answers
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row[key].as_str().unwrap_or("-"))
            .collect::<Vec<_>>()
    };
    assert_eq!(column("class")[..2], ["corona", "noise"]);
    assert_eq!(column("verdict"), ["defect", "review", "review", "-", "review"]);
    assert!(answers[2]["unfamiliar"] == true && column("warning")[4].contains("is a picture"));
    let table = run("diagnose run =new/1.NPY --csv").success();
    assert!(String::from_utf8_lossy(&table.get_output().stdout).contains("\n'=new/1.NPY,,corona,"));
}

#[test]
fn separate_test_data_goes_with_no_holdout_but_0() {
    let place = Place::with_sites(&["a"]);
    let run = |share| {
        let line = "train data --test data --out runs/one --config small.toml --device cpu";
        place.ssafl(&format!("{line} --holdout {share}")).assert()
    };
    says(run(0.2).failure(), "leave out --holdout");
    run(0.0).success();
    assert_eq!(place.trained_on("runs/one"), 24);
    let report = std::fs::read_to_string(place.path("runs/one/report.html")).unwrap();
    assert!(report.contains("Run one:"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_with_a_checkpoint_and_resume_finishes() {
    let place = Place::with_sites(&["a"]);
    let line = "train data --out run --config small.toml --set pretrain.rounds=100";
    let mut child = place.ssafl(line).stderr(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "pretraining"));
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).assert().success();
    assert!(lines.collect::<String>().contains("--resume"));
    assert_eq!(child.wait().unwrap().code(), Some(130));
    place.ssafl("train data --out run --resume").assert().success();
    assert_eq!(place.metrics("run").len(), 104);
}

#[test]
fn a_missing_adapter_is_explained() {
    let place = Place::with_sites(&["a"]);
    says(
        place.ssafl("train data --out run --device nonesuch").assert().code(1),
        "no adapter named \"nonesuch\"",
    );
    // A back end that is not compiled in leaves none at all.
    let driverless = |line| place.ssafl(line).env("WGPU_BACKEND", "webgpu").assert();
    says(driverless("train data --out run --device gpu").code(1), "mesa-vulkan-drivers");
    says(driverless("bench model").code(1), "--device cpu");
    assert_eq!(json(driverless("devices --json").success())[0]["backend"], "cpu");
    assert!(!place.path("run").exists());
    says(driverless("train data --out run --config small.toml").success(), "device: CPU");
}

#[test]
fn a_download_with_the_wrong_digest_is_refused_and_not_kept() {
    let (place, listener) =
        (Place::with_sites(&["a"]), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwrong").unwrap();
    });
    let mut train = place.ssafl("train data --out run --weights pretrained");
    train.env("HF_ENDPOINT", endpoint).env("SSAFL_CACHE", place.path("cache")).env("NO_PROXY", "*");
    says(says(train.assert().code(1), "SHA-256"), "--weights");
    assert!(!place.path("cache").exists());
}

#[test]
fn only_imagenet_weights_need_a_network() {
    let (place, listener) =
        (Place::with_sites(&["a"]), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let offline = |line| {
        let mut command = place.ssafl(line);
        command
            .env("HF_ENDPOINT", &endpoint)
            .env("SSAFL_CACHE", place.path("cache"))
            .env("NO_PROXY", "*")
            .assert()
    };
    offline("train data --out default --config small.toml").success();
    offline("diagnose builtin data/a/noise").success();
    says(offline("demo --config small.toml --weights pretrained").success(), "from random weights");
    for line in ["train data --out run --preset paper", "train data --out run --backbone large"] {
        says(offline(line).code(1), "set --weights to that file");
    }
    assert!(!place.path("cache/mobilenetv3_small_100.lamb_in1k.safetensors").exists());
}

#[test]
fn synth_writes_a_data_folder_and_never_into_a_used_one() {
    let place = Place::with_sites(&[]);
    place.ssafl("synth data --balanced 1").assert().success();
    assert_eq!(data::scan(&place.path("data"), None).unwrap().len(), 4 * 5);
    says(place.ssafl("synth data").assert().failure(), "not empty");
}

#[test]
fn bench_model_gives_its_keys() {
    let line = "bench model --shape 32x32 --batch 8 --seconds 0 --json";
    let found = json(Place::with_sites(&[]).ssafl(line).assert().success());
    assert_eq!(found["adapter"], GPU.adapter().name());
    for key in ["infer_per_s", "train_per_s", "dispatches", "peak_bytes"] {
        assert!(found[key].as_f64().unwrap() > 0.0, "{key}");
    }
    let line = format!("{line} --device cpu --only infer");
    let found = json(Place::with_sites(&[]).ssafl(&line).assert().success());
    assert!(found["infer_per_s"].as_f64().unwrap() > 0.0 && found["train_per_s"].is_null());
}
