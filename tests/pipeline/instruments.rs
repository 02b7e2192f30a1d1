//! The commands that measure and check a device.

use super::*;

#[test]
fn bench_kernels_reports_its_keys_a_gain_and_a_plot() {
    let place = Place::with_sites(&[]);
    let line = "bench kernels --shape 32x32 --batch 2 --filter stem --json";
    let first = json(place.ssafl(line).assert().success());
    place.write("old.json", first.to_string());
    let again = format!("{line} --baseline old.json --html plot.html");
    let rows = json(place.ssafl(&again).assert().success());
    assert!(!rows.as_array().unwrap().is_empty());
    for row in rows.as_array().unwrap() {
        assert!(row["kernel"].as_str().unwrap().contains("stem") && row["software"].is_boolean());
        for key in ["variant", "shape", "precision", "adapter", "driver"] {
            assert!(row[key].is_string(), "{key}");
        }
        for key in ["median_us", "gbps", "gflops", "roofline_share", "speedup"] {
            assert!(row[key].as_f64().unwrap() > 0.0, "{key}");
        }
    }
    assert!(std::fs::read_to_string(place.path("plot.html")).unwrap().contains("stem_gradients"));
    place.write("old.json", "{}");
    says(place.ssafl(&again).assert().failure(), "old.json is no output");
}

#[test]
fn a_profile_accounts_for_every_dispatch() {
    let place = Place::with_sites(&[]);
    let line = "bench model --shape 32x32 --batch 8 --seconds 0 --profile --json";
    let found = json(place.ssafl(line).assert().success());
    let steps = found["profile"]["train"]["steps"].as_array().unwrap();
    let dispatches: u64 = steps.iter().map(|step| step["dispatches"].as_u64().unwrap()).sum();
    assert_eq!(found["dispatches"], dispatches);
    assert!(steps[0]["layer"] == "conv_stem" && found["pretrain_per_s"].as_f64().unwrap() > 0.0);
}

#[test]
fn completions_name_the_commands() {
    let script = Place::with_sites(&[]).ssafl("completions bash").assert().success();
    assert!(String::from_utf8_lossy(&script.get_output().stdout).contains("selftest"));
}
