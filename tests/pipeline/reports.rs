//! The reports in a real browser, and the labelling loop that starts from one.

use std::os::unix::fs::MetadataExt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use ssafl::data::simulator::{Defect, Scene};

use super::*;

const HTML: &str = "<img src=x onerror=alert(1)>";
const FORMULA: &str = "=cmd|'calc'!a1";

/// Measures each frame once all have loaded.
const PROBE: &str = "<script>onload = () => document.body.textContent = 'FOUND' + btoa(unescape(
    encodeURIComponent(JSON.stringify(Array.from(frames, ({document: page}) => ({
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        pictures: Array.from(page.images, image => image.naturalWidth > 0 && image.width >= 90),
        charts: Array.from(page.querySelectorAll('.chart path'), path => path.getTotalLength() > 0),
        foreign: page.querySelectorAll('script, link, [onerror], [src]:not([src^=\"data:\"])').length,
        sections: Array.from(page.querySelectorAll('h2'), heading => heading.textContent),
        text: page.body.innerText,
        manifest: page.querySelector('a[download]')?.href,
    })))))) + 'FOUND'</script>";

/// What Chromium makes of each page, at a phone's width and at a desktop's.
fn browse(place: &Place, pages: &[&str]) -> Vec<Value> {
    let frame = |(page, width)| format!("<iframe src='{page}' width={width} height=800></iframe>");
    let frames = pages.iter().cartesian_product([360, 1280]).map(frame).join("");
    place.write("probe.html", format!("<!doctype html><body>{frames}{PROBE}"));
    // Chromium's sandbox refuses to start as root.
    let is_root = place.path("probe.html").metadata().unwrap().uid() == 0;
    let open = |program: String| {
        Command::new(program)
            .args(["--headless", "--disable-gpu", "--allow-file-access-from-files"])
            .args(is_root.then_some("--no-sandbox"))
            .args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"])
            .arg(format!("--user-data-dir={}", place.path("browser").display()))
            .arg("--dump-dom")
            .arg(place.path("probe.html"))
            .output()
            .ok()
    };
    let mut programs =
        std::env::var("CHROME").into_iter().chain(["chromium", "google-chrome"].map(String::from));
    let output = programs.find_map(open).expect("install chromium, or name a browser in CHROME");
    let dom = String::from_utf8_lossy(&output.stdout);
    let found = dom.split("FOUND").nth(1).unwrap_or_else(|| panic!("{output:?}"));
    let seen: Vec<Value> = serde_json::from_slice(&BASE64_STANDARD.decode(found).unwrap()).unwrap();
    assert_eq!(seen.len(), 2 * pages.len());
    for page in &seen {
        assert_eq!([&page["overflow"], &page["foreign"]], [0, 0], "{}", page["sections"]);
        let drawn =
            ["pictures", "charts"].map(|key| page[key].as_array().unwrap().clone()).concat();
        assert!(!drawn.is_empty() && drawn.iter().all(|drawn| drawn == true), "{drawn:?}");
    }
    seen.into_iter().step_by(2).collect()
}

fn shows(page: &Value, parts: &[&str]) {
    let text = page["text"].as_str().unwrap();
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text}"));
}

#[test]
fn reports_fit_any_screen_keep_names_as_text_and_lead_to_new_labels() {
    let place = Place::with_sites(&["a"]);
    place.record(&format!("data/{HTML}/{FORMULA}/{HTML}#.npy"), "corona", 8);
    place.record(&format!("data/{FORMULA}/{HTML}/{FORMULA}#.npy"), "noise", 8);
    place.record(&format!("data/{FORMULA}/unlabeled/{}#.npy", "long".repeat(30)), "floating", 4);
    place.record(&format!("new/{FORMULA}_202401#.npy"), "corona", 4);
    place.write(&format!("new/{HTML}_20240101.npy"), "cut");
    let run = |line: &str| place.ssafl(&format!("{line} --device cpu")).assert();
    run("train data --out run --config small.toml").success();
    run("evaluate run data --report scores.html").success();
    let line = "diagnose run new --report new.html --by group --name-pattern {group}_{date} --csv";
    let sensors = run(line).failure();
    let files = run("diagnose run data --csv").success();
    for table in [&sensors, &files].map(|assert| &assert.get_output().stdout[..]) {
        let rows = csv::Reader::from_reader(table).into_records().map(Result::unwrap).collect_vec();
        assert!(!rows.is_empty() && rows.iter().flatten().all(|cell| !cell.starts_with('=')));
    }
    run("compare data --out compared --config small.toml --seeds 1 --methods default,alone")
        .success();
    says(run("diagnose run new --report new/a.npy").failure(), ".html");
    says(run("evaluate run data --report run/report.html").failure(), "name another");
    for _ in 0..2 {
        run("diagnose run data/a --report").success();
    }
    run("evaluate run data --report").success();

    let pages =
        browse(&place, &["run/report.html", "scores.html", "new.html", "compared/report.html"]);
    shows(&pages[0], &[HTML, FORMULA, "Loss in training", "Updates in training", "similarity"]);
    shows(&pages[1], &[HTML, FORMULA, "missed defects", "too high", "similarity"]);
    shows(&pages[2], &[HTML, FORMULA, "Unreadable files", "Sensors to act on", "Next step"]);
    shows(
        &pages[2],
        &["Pattern, in counts", "Peak, in counts", "Cluster 1", "labelled recordings"],
    );
    shows(&pages[3], &[HTML, FORMULA, "Table 4", "Table 6", "Loss in training", "alone"]);

    let (_, encoded) = pages[0]["manifest"].as_str().unwrap().split_once(',').unwrap();
    let manifest = String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    assert_eq!(manifest.lines().count(), 1 + 12);
    assert_eq!(std::fs::read_to_string(place.path("run/to-label.csv")).unwrap(), manifest);
    let site = format!(",'{FORMULA},");
    place.write("to-label.csv", manifest.replace(&format!("{site},"), &format!("{site}Floating,")));
    // A later report leaves the labels alone.
    says(run("diagnose run data/a --report").success(), "to-label-2.csv");
    run("train data --out next --from run --labels to-label.csv").success();
    let classes = serde_json::json!([HTML, FORMULA, "corona", "floating", "noise"]);
    assert_eq!(place.model("next").description["classes"], classes);
    assert_eq!(place.parts("run"), place.parts("next"));
}

#[test]
fn a_sure_verdict_is_not_among_the_least_certain() {
    let place = Place::with_sites(&[]);
    let scene = Scene::at_site(0, &[Defect::Floating], &mut Random::new(1));
    data::write_npy(&place.path("a.npy"), &scene.sequence()).unwrap();
    // A reader that has gone, as `head` does, costs neither the report nor the exit code.
    let (_, closed) = std::io::pipe().unwrap();
    place.ssafl("diagnose builtin a.npy --report --fail-on defect").stdout(closed).assert().code(3);
    let page = std::fs::read_to_string(place.path("report.html")).unwrap();
    assert!(page.contains("Floating electrode") && !page.contains("Least certain"));
    // What the report wrote is no recording.
    assert_eq!(
        json(place.ssafl("diagnose builtin . --json").assert().success()).as_array().unwrap().len(),
        1
    );
}
