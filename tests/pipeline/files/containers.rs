//! What a file says of itself, and what it holds beside its recordings.

use itertools::Itertools;
use ssafl::data::Recording;

use super::writers::*;
use super::*;

/// One level at each of the screen's 250 columns.
fn megger_screen(hz: f64, synchronised: &str) -> String {
    let times = (0..250).map(|column| format!("{:.2}", f64::from(column) * 4.0 / hz)).join(" ");
    format!(
        "<time version=\"1\"><date>2024-01-31</date><time>09:05:00</time><sweep_rate>{hz}</sweep_rate>\
         <antenna>UHF</antenna><persistency>50</persistency><synchronized>{synchronised}</synchronized>\
         <linear_amplifier>100</linear_amplifier><times>{times}</times><quantity>{}</quantity>\
         <pixel>{}</pixel></time>",
        "50 ".repeat(250),
        "128 ".repeat(250)
    )
}

#[test]
fn a_megger_export_gives_its_bins_cycles_date_and_settings() {
    let place = Place::with_sites(&[]);
    for (hz, said) in [(60.0, "Yes"), (50.0, "No")] {
        let read = place.read("a.xml", megger_screen(hz, said), "").unwrap();
        let Recording::Pattern(pattern) = &read.recording else { panic!("a pattern") };
        assert_eq!((pattern.cycles, &pattern.counts[127 * 250..128 * 250]), (50, &[50.0; 250][..]));
        assert_eq!(
            (read.cycles, read.mains_hz, read.synchronised),
            (Some(50), Some(hz), Some(said == "Yes"))
        );
        assert_notes(&read, "antenna UHF; gain 100");
    }
    let rows = json(place.ssafl("inspect a.xml --json").assert().success());
    assert_eq!(rows[0]["date"], "2024-01-31T09:05:00");
    assert_has(&rows[0]["notes"].to_string(), "not synchronised");
}

#[test]
fn an_omicron_exports_side_files_belong_to_it() {
    let (place, [pulses, phases]) = (Place::with_sites(&[]), omicron(&recording(60, 16)));
    place.write("in/unit1.1.PD", pulses);
    place.write("in/unit1.1.PH", phases);
    ["AC", "TM", "V"].iter().for_each(|side| place.write(&format!("in/unit1.1.{side}"), [0; 8]));
    for paths in ["in", "in/unit1.1.AC in/unit1.1.PD in/unit1.1.PH"] {
        let rows = json(
            place
                .ssafl(&format!("inspect {paths} --unit pC --range 0,255 --json"))
                .assert()
                .success(),
        );
        assert_eq!(rows.as_array().unwrap().len(), 1);
    }
}

#[test]
fn what_is_not_read_is_named() {
    let (place, one) = (Place::with_sites(&[]), recording(600, 32));
    let stack = npy("|u1", false, &[4, 600, 32], &one.levels.repeat(4));
    let both = zipped_all(&[("X.npy", &stack), ("y.npy", &npy("|u1", false, &[4], &[0, 1, 0, 1]))]);
    for (name, bytes, count, note) in [
        ("a.npz", both, 4, "not read: y"),
        ("a.xlsx", fixture("hidden.xlsx"), 1, "sheet lookup is not read"),
        ("a.mat", fixture("struct.mat"), 1, "variable bay.record.prps"),
        ("a.h5", fixture("plain.h5"), 1, "not read: bay/phase"),
    ] {
        let all = place.read_all(name, bytes, "").unwrap();
        assert!(
            all.len() == count && all[0].recording == Recording::Sequence(one.clone()),
            "{name}"
        );
        assert_notes(&all[0], note);
    }
}

#[test]
fn a_korean_pattern_is_not_taken_for_a_sequence() {
    let mut bytes = vec![0; 8 + 2 * 256 * 256];
    bytes[25_736..25_738].copy_from_slice(&1000u16.to_be_bytes());
    for stated in ["", "header_bytes = 8", "header_bytes = 8\nkind = 'pattern'"] {
        assert_has(&Place::with_sites(&[]).refusal("a.dat", &bytes, stated), "may be a pattern");
    }
}
