//! A folder with a fleet in it, and the processes that run there.

use std::collections::BTreeSet;
use std::fs::File;
use std::net::{TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;
use ssafl::kernels::Weights;
use ssafl::pipeline::Update;
use tempfile::TempDir;

use crate::synthetic::{Synthetic, bundle};

/// The shapes of the pipeline's tests, so that the driver's compiled shaders serve both.
const SMALL: &str = "
pattern_size = [32, 32]
data.holdout = 0.25
[pretrain]
work = '2 steps'
batch = 4
[downstream]
work = '2 steps'
batch = 8
";

/// Only a broken run takes this long, even on a starved machine.
const PATIENCE: Duration = Duration::from_secs(900);

pub struct Harness {
    folder: TempDir,
    /// Each server's port for clients.
    pub ports: Vec<u16>,
    _claims: Vec<UdpSocket>,
}

/// A line of the coordinator's `metrics.jsonl`.
#[derive(Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub update: Update,
    pub id: String,
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Harness {
    /// The sites are `site-1` and so on. The first four have 20 simulated recordings each.
    pub fn new(servers: usize, sites: usize) -> Self {
        let (mut ports, _claims): (Vec<_>, _) = free_ports().take(2 * servers).unzip();
        let routes = ports.split_off(servers);
        let hosts: Vec<_> = ports
            .iter()
            .zip(routes)
            .map(|(port, route)| format!("127.0.0.1:{port}:{route}"))
            .collect();
        let names: Vec<_> = (1..=sites).map(|number| format!("site-{number}")).collect();
        let harness = Self { folder: TempDir::new().unwrap(), ports, _claims };
        std::fs::write(harness.path("small.toml"), SMALL).unwrap();
        harness.run("synth data --balanced 4");
        harness.run(&format!(
            "fleet init fleet --host {} --sites {}",
            hosts.join(","),
            names.join(",")
        ));
        harness
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn spawn(&self, log: &str, command: &mut Command) -> Process {
        let log = self.path(&format!("{log}.log"));
        let file = File::options().create(true).append(true).open(&log).unwrap();
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
        Process { child: command.spawn().expect("scripts/test installs what the tests need"), log }
    }

    pub fn start(&self, log: &str, line: &str) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ssafl"));
        self.spawn(log, command.args(line.split_whitespace()).current_dir(self.folder.path()))
    }

    fn outcome(&self, line: &str) -> (bool, String) {
        let _ = std::fs::remove_file(self.path("command.log"));
        let mut process = self.start("command", line);
        (self.end_of(&mut process).success(), process.log())
    }

    /// Returns what it printed.
    pub fn run(&self, line: &str) -> String {
        let (succeeded, log) = self.outcome(line);
        assert!(succeeded, "{line}: {log}");
        log
    }

    pub fn refused(&self, line: &str, cause: &str) {
        let (succeeded, log) = self.outcome(line);
        assert!(!succeeded && log.contains(cause) && log.contains("hint: "), "{line}: {log}");
    }

    /// Into the folder `hub`.
    pub fn serve(&self, [pretrain, downstream]: [usize; 2], flags: &str) -> Process {
        let rounds =
            format!("--set pretrain.rounds={pretrain} --set downstream.rounds={downstream}");
        self.start(
            "hub",
            &format!("fleet serve fleet --out hub --config small.toml {rounds} {flags}"),
        )
    }

    /// Into the folder `site-N`.
    pub fn join(&self, number: usize, flags: &str) -> Process {
        let (site, device) = (
            format!("site-{number}"),
            if flags.contains("--device") { "" } else { "--device cpu" },
        );
        self.start(
            &site,
            &format!("fleet join fleet/sites/{site} data/{site} --out {site} {device} {flags}"),
        )
    }

    /// A server that the coordinator does not own.
    pub fn nats(&self, number: usize) -> Process {
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let (server, mut command) = (format!("server-{number}"), Command::new("nats-server"));
        command.env("PATH", path).args(["-c", "nats.conf"]);
        self.spawn(&server, command.current_dir(self.path("fleet").join(&server)))
    }

    pub fn until<T>(&self, what: &str, mut found: impl FnMut() -> Option<T>) -> T {
        let began = Instant::now();
        loop {
            if let Some(found) = found() {
                return found;
            }
            assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn until_updates(&self, count: usize) {
        self.until("an update", || (self.records().len() >= count).then_some(()));
    }

    /// Until a coordinator answers.
    pub fn until_serving(&self) {
        Synthetic::new(&bundle(self, 1));
    }

    pub fn until_said(&self, process: &Process, words: &str) {
        self.until(words, || {
            let log = process.log();
            assert!(log.contains(words) || !log.contains("error: "), "{log}");
            log.contains(words).then_some(())
        });
    }

    pub fn end_of(&self, process: &mut Process) -> ExitStatus {
        self.until("a process to end", || process.child.try_wait().unwrap())
    }

    pub fn succeed<'a>(&self, processes: impl IntoIterator<Item = &'a mut Process>) {
        for process in processes {
            assert!(self.end_of(process).success(), "{}", process.log.display());
        }
    }

    pub fn status(&self) -> Option<Value> {
        serde_json::from_slice(&std::fs::read(self.path("fleet/status.json")).ok()?).ok()
    }

    /// Passes over a line that is still being written.
    pub fn lines<T: serde::de::DeserializeOwned>(&self, run: &str) -> Vec<T> {
        let text =
            std::fs::read_to_string(self.path(run).join("metrics.jsonl")).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn records(&self) -> Vec<Record> {
        self.lines("hub")
    }

    /// A run's network, and its description.
    pub fn model(&self, run: &str) -> (Weights, Value) {
        let (mut weights, description) =
            ssafl::weights::load(&self.path(run).join("model.safetensors")).unwrap();
        weights.0.retain(|name, _| !name.starts_with("familiar."));
        (weights, description)
    }

    /// Every version came from one update of its own, the kept updates give the model, and the
    /// first `sites` sites have it.
    pub fn check_end(&self, [pretrain, downstream]: [usize; 2], sites: usize) {
        let records = self.records();
        let versions: Vec<_> = records.iter().map(|record| record.update.round).collect();
        assert_eq!(versions, (1..=pretrain).chain(1..=downstream).collect::<Vec<_>>());
        assert_eq!(
            records.iter().map(|record| &record.id).collect::<BTreeSet<_>>().len(),
            records.len()
        );
        assert!(self.run("fleet replay hub").starts_with(&format!("{} updates", records.len())));
        (1..=sites).for_each(|number| self.check_has_the_hubs_model(&format!("site-{number}")));
    }

    /// All of it, but for how the site's own files are read.
    pub fn check_has_the_hubs_model(&self, site: &str) {
        let [(own, own_description), (hubs, hubs_description)] = [site, "hub"].map(|run| {
            let path = self.path(run).join("model.safetensors");
            let (weights, mut description) = ssafl::weights::load::<Value>(&path).unwrap();
            description["encoding"].take();
            (weights, description)
        });
        assert_eq!(own_description, hubs_description);
        assert!(own == hubs, "{site} has other tensors");
    }
}

impl Drop for Harness {
    fn drop(&mut self) {
        let logs =
            files(self.folder.path()).filter(|path| path.extension() == Some("log".as_ref()));
        for path in logs.filter(|_| std::thread::panicking()) {
            let text = std::fs::read_to_string(&path).unwrap_or_default();
            let lines: Vec<_> = text.lines().collect();
            eprintln!(
                "--- {}\n{}",
                path.display(),
                lines[lines.len().saturating_sub(25)..].join("\n")
            );
        }
    }
}

/// Below the ports that the system hands out, so that each stays free while its server is down.
/// The UDP port of the same number claims it against other tests, in any process.
fn free_ports() -> impl Iterator<Item = (u16, UdpSocket)> {
    // The sites of a test that was killed may still dial the ports that it had.
    (20_000 + (std::process::id() % 100 * 100) as u16..32_000).filter_map(|port| {
        let claim = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        TcpListener::bind(("127.0.0.1", port)).ok().map(|_| (port, claim))
    })
}

pub fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

/// In the last of the tensors' values, where it leaves a finite number.
pub fn flip_a_bit(path: &Path) {
    let mut bytes = std::fs::read(path).unwrap();
    let at = bytes.len() - 4;
    bytes[at] ^= 1;
    std::fs::write(path, bytes).unwrap();
}

pub fn signal(name: &str, pid: impl std::fmt::Display) -> bool {
    let line = format!("kill -{name} {pid}");
    Command::new("sh").args(["-c", &line]).stderr(Stdio::null()).status().unwrap().success()
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
