//! Watching a folder: each file once and whole, and each change of a sensor.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use ssafl::data::simulator::{Defect, Scene};
use ssafl::pipeline::{Finding, Watch};

use super::*;

const NAMED: &str = "--name-pattern {group}_{date}";

/// A floating electrode that is active in so many of every four cycles, over its site's noise.
fn recording(quarters: usize) -> Sequence {
    let at_site = |defects| Scene::at_site(0, defects, &mut Random::new(1)).sequence();
    let (mut noise, with_defect) = (at_site(&[]), at_site(&[Defect::Floating]));
    let cycles = noise.levels.chunks_mut(128).zip(with_defect.levels.chunks(128)).enumerate();
    cycles.filter(|(at, _)| at % 4 < quarters).for_each(|(_, (to, from))| to.copy_from_slice(from));
    noise
}

impl Place {
    fn arrive(&self, name: &str, sequence: &Sequence) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        data::write_npy(&self.path(name), sequence).unwrap();
    }

    /// The library's findings for what is in the folder, each as its id and a word for it. The
    /// caller fails on the one after the `most`th.
    fn watch_once(&self, most: usize) -> Vec<(String, String)> {
        let (mut watch, mut found) =
            (Watch::new(self.path("in"), self.path("in/state")), Vec::new());
        watch.name_pattern = Some("{group}_{date}".parse().unwrap());
        (watch.once, watch.settle) = (true, Duration::from_millis(10));
        let keep = |finding| {
            found.push(match finding {
                Finding::Answer { id, result: Ok(found), .. } => (id, found.verdict.name().into()),
                Finding::Answer { id, .. } => (id, "error".into()),
                Finding::Event(event) => (event.id, event.event.name().into()),
            });
            if found.len() > most { Err(Error::Stopped) } else { Ok(()) }
        };
        let ended =
            Model::open("builtin").unwrap().watch(&Device::cpu(), &watch, Watcher::NONE, keep);
        assert_eq!(ended.is_err(), found.len() > most, "{ended:?}");
        found
    }

    fn news(&self) -> String {
        self.watch_once(usize::MAX).into_iter().map(|(_, word)| word).join(" ")
    }

    fn start_watch(&self, flags: &str) -> Running {
        fs::create_dir_all(self.path("in")).unwrap();
        let mut command = self.ssafl(&format!("watch builtin in --state state --json {flags}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let [rows, log] =
            [lines(child.stdout.take().unwrap()), lines(child.stderr.take().unwrap())];
        Running { child, rows, log }
    }
}

fn lines(stream: impl std::io::Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = channel();
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    std::thread::spawn(move || { lines }.try_for_each(|line| sender.send(line)));
    receiver
}

struct Running {
    child: Child,
    rows: Receiver<String>,
    log: Receiver<String>,
}

/// Only so that a fault fails the test and does not hang it.
const DEADLINE: Duration = Duration::from_secs(60);

impl Running {
    fn next(&self) -> Value {
        self.rows.recv_timeout(DEADLINE).unwrap().parse().unwrap()
    }

    fn await_log(&self, part: &str) {
        while !self.log.recv_timeout(DEADLINE).unwrap().contains(part) {}
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn a_sensor_enters_a_defect_rises_and_leaves_it_across_restarts() {
    let place = Place::with_sites(&[]);
    let days = |days: std::ops::Range<usize>, quarters| {
        let sequence = recording(quarters);
        days.rev().for_each(|day| place.arrive(&format!("in/bay_202401{day}.npy"), &sequence));
        place.news()
    };
    assert_eq!(days(10..11, 0), "no_defect");
    assert_eq!(days(11..14, 1), "defect defect defect enters_defect");
    assert_eq!(days(14..17, 4), "defect defect defect activity_rises");
    assert_eq!(days(17..21, 0), ["no_defect"; 4].join(" "));
    assert_eq!(days(21..22, 0), "no_defect leaves_defect");
    // A recording from long ago is answered, and changes nothing.
    place.arrive("in/old/BAY_20230101.npy", &recording(4));
    assert_eq!(place.news(), "defect");
}

#[test]
fn a_file_is_answered_once_for_each_content_and_a_failed_answer_again() {
    let (place, noise) = (Place::with_sites(&[]), recording(0));
    place.arrive("in/a_20240101.npy", &noise);
    place.write("in/instrument.log", "started");
    let first = place.watch_once(usize::MAX);
    assert!(first.iter().map(|(_, word)| word).sorted().eq(["error", "no_defect"]));
    let file = File::options().write(true).open(place.path("in/a_20240101.npy")).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(place.news(), "");

    // The caller fails on the answer, and then on the event.
    place.arrive("in/a_20240101.npy", &recording(4));
    let [answer, both, event] = [0, 1, 1].map(|most| place.watch_once(most));
    assert!(both == [answer, event].concat() && !first.contains(&both[0]));
    assert_eq!(place.news(), "");

    // Neither a damaged dataset.toml nor a missing one loses a file.
    let row = |cycle: &[u8]| cycle.iter().map(|&level| f32::from(level) / 2.0).join(",");
    place.write("in/mv/b_20240101.csv", noise.levels.chunks(128).take(600).map(row).join("\n"));
    assert_eq!(place.news(), "error");
    place.write("in/mv/dataset.toml", "unit = ");
    place.arrive("in/c_20240101.npy", &noise);
    assert_eq!(place.news(), "no_defect");
    place.write("in/mv/dataset.toml", "unit = 'mV'\nrange = [0, 127.5]");
    assert!(matches!(place.watch_once(usize::MAX)[..], [(_, ref word)] if word != "error"));
}

/// Only Linux tells that a writer still has its file open.
#[cfg(target_os = "linux")]
#[test]
fn only_whole_files_are_answered_and_as_diagnose_does() {
    let (place, sequence) = (Place::with_sites(&[]), recording(0));
    let watch = place.start_watch(&format!("{NAMED} --settle 0.05"));
    watch.await_log("watching");
    let rows = sequence.levels.chunks(128).map(|cycle| cycle.iter().join(",") + "\n").collect_vec();
    let mut slow = File::create(place.path("in/a_20240101.csv")).unwrap();
    slow.write_all(rows[..1800].concat().as_bytes()).unwrap();
    place.arrive("in/b_20240101.npy.part", &sequence);
    // This one is named only after ten times the settling, so the others have had their chance.
    place.write("in/c_20240101.npy", "cut");
    assert!(watch.next()["error"].as_str().unwrap().contains("c_20240101.npy"));

    slow.write_all(rows[1800..].concat().as_bytes()).unwrap();
    drop(slow);
    let mut row = watch.next();
    assert_eq!(row.as_object_mut().unwrap().remove("id").unwrap().as_str().unwrap().len(), 32);
    let line = format!("diagnose builtin in/a_20240101.csv --json {NAMED}");
    assert_eq!(row, json(place.ssafl(&line).assert().success())[0]);

    fs::create_dir(place.path("in/new")).unwrap();
    fs::rename(place.path("in/b_20240101.npy.part"), place.path("in/new/b_20240101.npy")).unwrap();
    assert_eq!(watch.next()["file"], "in/new/b_20240101.npy");
    says(place.ssafl("watch builtin in --state state").assert().failure(), "another ssafl");
}

#[cfg(unix)]
#[test]
fn the_alarm_program_gets_each_event_as_text_until_it_succeeds() {
    use std::os::unix::fs::PermissionsExt;

    let (place, sensor) = (Place::with_sites(&[]), "$(touch x);'`touch x`");
    place.write("alarm", "#!/bin/sh\ntest -e works && cat >> alarms.jsonl && echo sent\n");
    says(
        place.ssafl("watch builtin . --state s --on-alarm alarm").assert().failure(),
        "--on-alarm",
    );
    fs::set_permissions(place.path("alarm"), fs::Permissions::from_mode(0o755)).unwrap();
    place.arrive(&format!("in/{sensor}/1.npy"), &recording(4));
    let watch = place.start_watch("--on-alarm ./alarm --settle 0.05");
    let (answer, entered) = (watch.next(), watch.next());
    assert_eq!(
        [&entered["event"], &entered["group"], &entered["class"]],
        ["enters_defect", sensor, "floating"]
    );
    assert!(entered["answer"] == answer["id"] && entered["learned_from"] == "simulation");
    watch.await_log("tried again");
    drop(watch);

    place.write("works", "");
    let watch = place.start_watch("--on-alarm ./alarm --settle 0.05 --silent-after 0.3");
    let silent = watch.next();
    let blank = Sequence { levels: vec![0; 3600 * 128], ..recording(0) };
    place.arrive(&format!("in/{sensor}/2.npy"), &blank);
    assert_eq!(watch.next()["verdict"], "review");
    place.arrive(&format!("in/{sensor}/3.npy"), &recording(4));
    let (_, again) = (watch.next(), watch.next());
    assert_eq!([&silent["event"], &again["event"]], ["falls_silent", "records_again"]);
    (0..3).for_each(|_| watch.await_log("sent"));
    let sent = fs::read_to_string(place.path("alarms.jsonl")).unwrap();
    let sent = sent.lines().take(3).map(|line| line.parse::<Value>().unwrap());
    assert!(sent.eq([entered, silent, again]) && !place.path("x").exists());
}

#[test]
fn kills_lose_no_answer_and_no_event() {
    let (place, mut random) = (Place::with_sites(&[]), Random::new(1));
    place.arrive("defect.npy", &recording(4));
    let flags = format!("{NAMED} --settle 0.01");
    let mut rows = Vec::new();
    for kill in 0..8 {
        let mut watch = place.start_watch(&flags);
        for sensor in 0..20 {
            let name = format!("in/{kill}-{sensor}_20240101.npy");
            fs::hard_link(place.path("defect.npy"), place.path(&name)).unwrap();
        }
        // The first kills fall while the state is made, and the others among the answers.
        let awaited = if kill < 2 { 0 } else { random.below(20) };
        rows.extend((0..awaited).map(|_| watch.next()));
        std::thread::sleep(Duration::from_millis(random.below(40) as u64));
        watch.child.kill().unwrap();
        rows.extend(watch.rows.iter().map(|line| line.parse::<Value>().unwrap()));
    }
    let last = place.start_watch(&format!("{flags} --once"));
    rows.extend(last.rows.iter().map(|line| line.parse::<Value>().unwrap()));
    let distinct = |of: fn(&Value) -> String| rows.iter().map(of).collect::<BTreeSet<_>>().len();
    assert_eq!(distinct(|row| format!("{} {}", row["file"], row["event"])), 2 * 160);
    assert_eq!(distinct(|row| row["id"].to_string()), 2 * 160);
}
