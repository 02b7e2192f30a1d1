//! No damaged file, restart, second process or broken log costs a run or a verdict.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Write};

use super::*;

const TRAIN: &str = "train data --out run --config small.toml --device cpu";

/// Runs until a round has ended, with `meanwhile` in that moment.
fn stop_in_training(place: &Place, settings: &Settings, start: Start, meanwhile: impl Fn()) {
    let trained = Cell::new(false);
    let tell = &|event| {
        if matches!(event, Event::Advance { loss: Some(_), .. }) && !trained.replace(true) {
            meanwhile();
        }
    };
    let watcher = Watcher { tell, should_stop: &|| trained.get() };
    let result = place.run(&Device::cpu(), settings, "run", start, watcher);
    assert!(matches!(result, Err(Error::Stopped)), "{:?}", result.err());
}

#[test]
fn a_flipped_bit_in_a_model_or_a_checkpoint_is_found() {
    let (place, settings) = (Place::with_sites(&["a"]), settings(Preset::Default, ""));
    place.train(&settings, "whole");
    let model = std::fs::read(place.path("whole/model.safetensors")).unwrap();
    let in_text = |text: &[u8]| model.windows(text.len()).position(|own| own == text).unwrap();
    for at in [model.len() - 4, model.len() / 2, in_text(b"normal"), in_text(b"bn1.bias")] {
        let mut flipped = model.clone();
        flipped[at] ^= 1;
        place.write("flipped", flipped);
        let error = Model::open(place.path("flipped")).unwrap_err().to_string();
        assert!(error.contains("does not match its checksum"), "byte {at}: {error}");
    }

    stop_in_training(&place, &settings, Start::New, || ());
    let mut checkpoint = std::fs::read(place.path("run/checkpoint.safetensors")).unwrap();
    *checkpoint.last_mut().unwrap() ^= 1;
    place.write("run/checkpoint.safetensors", checkpoint);
    says(place.ssafl(&format!("{TRAIN} --resume")).assert().code(1), "its checksum");
}

#[test]
fn a_run_has_its_folder_to_itself_and_keeps_the_old_model_until_the_new_one_is_whole() {
    let (place, settings) = (Place::with_sites(&["a"]), settings(Preset::Default, ""));
    let (old, parts) = (place.train(&settings, "run"), place.parts("run"));
    let next = settings.with("seed = 7").unwrap();
    stop_in_training(&place, &next, Start::Overwrite, || {
        says(place.ssafl(&format!("{TRAIN} --force")).assert().code(1), "another ssafl process");
    });
    assert!(place.model("run") == old && place.parts("run") == parts);

    place.write("run/.ssafl-tmp-killed", "half a checkpoint");
    place.ssafl("train data --out run --resume --device cpu").assert().success();
    assert!(place.model("run") == place.train(&next, "whole"));
    assert_eq!(place.parts("run"), place.parts("whole"));
    let names = |run| {
        let entries = place.path(run).read_dir().unwrap();
        entries.map(|entry| entry.unwrap().file_name()).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(names("run"), names("whole"));
}

#[test]
fn resuming_begins_a_new_or_killed_run_and_leaves_a_finished_one() {
    let place = Place::with_sites(&["a"]);
    let resume = |flags| place.ssafl(&format!("{TRAIN} --resume{flags}")).assert();
    resume("").success();
    let model = place.model("run");
    says(resume("").success(), "has finished");
    says(resume(" --seed 3").code(1), "other settings");
    // As if it had been killed before its first checkpoint.
    std::fs::remove_file(place.path("run/model.safetensors")).unwrap();
    resume("").success();
    assert!(place.model("run") == model);
}

#[test]
fn recordings_may_come_and_go_and_keep_their_parts() {
    let (place, settings) = (Place::with_sites(&["a", "b"]), settings(Preset::Default, ""));
    stop_in_training(&place, &settings, Start::New, || ());
    let before = place.parts("run");
    std::fs::remove_file(place.path("data/a/noise/0.npy")).unwrap();
    place.record("data/b/corona/new-#.npy", "corona", 5);
    let tell = &|event| {
        if matches!(event, Event::Advance { loss: Some(_), .. }) {
            let _ = std::fs::remove_dir_all(place.path("data"));
        }
    };
    let watcher = Watcher { tell, ..Watcher::NONE };
    let scores = place.run(&Device::cpu(), &settings, "run", Start::Resume, watcher).unwrap();
    let after = place.parts("run");
    assert!(after.len() == before.len() + 5 && before.iter().all(|(id, part)| after[id] == *part));
    assert!(scores.unwrap().seen_in_training == 0 && place.path("run/report.html").exists());
}

#[cfg(unix)]
#[test]
fn a_hang_up_under_nohup_and_a_closed_log_do_not_end_a_run() {
    let place = Place::with_sites(&["a"]);
    let own = place.ssafl(&format!("{TRAIN} --set downstream.rounds=30"));
    let mut nohup = Command::new("nohup");
    nohup.arg(own.get_program()).args(own.get_args()).current_dir(place.path(""));
    let piped = std::process::Stdio::piped;
    let mut child = nohup.stdout(piped()).stderr(piped()).spawn().unwrap();
    let log = BufReader::new(child.stderr.take().unwrap());
    assert!(log.lines().any(|line| line.unwrap() == "reading"));
    Command::new("sh").args(["-c", &format!("kill -HUP {}", child.id())]).assert().success();
    let scores = child.wait_with_output().unwrap().assert().success();
    assert!(String::from_utf8_lossy(&scores.get_output().stdout).contains("balanced accuracy"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_log_hides_no_verdict() {
    let place = Place::with_sites(&["a"]);
    let mut diagnose = place.ssafl("diagnose builtin data/a/corona --json --device cpu");
    diagnose.stderr(std::fs::File::options().write(true).open("/dev/full").unwrap());
    assert_eq!(json(diagnose.assert().success()).as_array().unwrap().len(), 8);
}

#[test]
fn the_download_is_of_one_commit_and_outlasts_a_busy_server_and_a_cut() {
    let file = ssafl::weights::pretrained_file(ssafl::kernels::Backbone::Small).unwrap();
    let (place, file) = (Place::with_sites(&[]), std::fs::read(file).unwrap());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", file.len());
    let busy = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 0\r\nConnection: close\r\n\r\n";
    let answers = [
        busy.to_vec(),
        [head.as_bytes(), &file[..9999]].concat(),
        [head.as_bytes(), &file].concat(),
    ];
    let server = std::thread::spawn(move || {
        answers.map(|answer| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let mut request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            stream.write_all(&answer).unwrap();
            request.remove(0)
        })
    });
    let mut fetch = place.ssafl("weights --out fetched");
    fetch.env("HF_ENDPOINT", endpoint).env("SSAFL_CACHE", place.path("cache")).env("NO_PROXY", "*");
    fetch.assert().success();
    assert!(std::fs::read(place.path("fetched")).unwrap() == file);
    assert!(server.join().unwrap().iter().all(|request| request.contains("/resolve/76b303ec28c4")));
}

#[test]
fn many_bad_files_give_a_summary() {
    let place = Place::with_sites(&["a"]);
    (0..2000).for_each(|number| place.write(&format!("data/a/noise/bad-{number}.npy"), "cut"));
    for line in [TRAIN, "diagnose builtin data/a/noise --device cpu"] {
        let failed =
            says(place.ssafl(line).assert().code(1), "2000 of the recordings cannot be used");
        let failed = says(failed, "1997 more like these");
        assert!(failed.get_output().stderr.lines().count() < 30);
    }
    assert!(!place.path("run").exists());
}

#[test]
fn more_sites_than_fit_in_memory_are_refused_before_reading() {
    let place = Place::with_sites(&[]);
    let changes =
        "backbone = 'large'\nweights = 'none'\ndownstream.frozen = false\ndata.holdout = 0";
    let (settings, mut data) = (settings(Preset::Default, changes), Dataset::simulated(0, 1.0));
    // Over 90 MiB each, and 700 GiB in all.
    data.entries = data.entries.iter().cycle().take(8000).cloned().collect();
    (0..).zip(&mut data.entries).for_each(|(number, entry)| entry.site = format!("s{number}"));
    let tell = |event| assert!(!matches!(event, Event::Stage { .. }), "it began to read");
    let error = ssafl::pipeline::train(&Device::cpu(), &data, &settings, place.path("run"), tell);
    assert!(error.unwrap_err().to_string().contains("sites in one process need"));
}
