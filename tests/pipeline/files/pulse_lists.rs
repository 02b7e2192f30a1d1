//! Every column and every unit of a table is understood or named.

use itertools::Itertools;
use ssafl::data::Recording;

use super::writers::*;
use super::*;

#[test]
fn a_count_column_counts_pulses() {
    let cells = (0..360).step_by(30).cartesian_product((0..250).step_by(50));
    let table = |most: u32| {
        let row = |(phase, level)| {
            format!("{phase},{level},{}", most * u32::from((phase, level) == (270, 100)))
        };
        format!("phase_deg,amplitude,count\n{}", cells.clone().map(row).join("\n"))
    };
    let place = Place::with_sites(&[]);
    assert_eq!(phases_and_levels(&place.read("a.csv", table(500), "").unwrap()), [(96, 100); 500]);
    let many = place.read("a.csv", table(3_000_000_000), "").unwrap().recording.by_level().unwrap();
    assert_eq!((many.counts[100 * 128 + 96], many.counts.iter().sum()), (3e9, 3e9));
}

#[test]
fn each_channel_is_a_recording() {
    for names in [["1", "2"], ["L1", "L2"]] {
        let table = two_a_cycle("channel,time (s),phase (deg),amplitude", |p| {
            format!("{},{},{},{}", names[p.number % 2], p.seconds, p.degrees, p.amplitude)
        });
        let both = Place::with_sites(&[]).read_all("a.csv", table, "").unwrap();
        for (at, (read, name)) in both.iter().zip_eq(names).enumerate() {
            let own = two_a_cycle_read(1.0).into_iter().skip(at).step_by(2).collect_vec();
            assert_eq!((phases_and_levels(read), read.cycles), (own, Some(100)));
            assert_notes(read, &format!("channel {name}"));
        }
    }
}

#[test]
fn phases_and_times_are_read_in_their_units() {
    type Row = fn(&Pulse) -> String;
    let rows: [(&str, Row, &str, Option<usize>); 7] = [
        (
            "phase (ms),amplitude",
            |p| format!("{},{}", p.degrees / 18.0, p.amplitude),
            "mains_hz = 50",
            None,
        ),
        (
            "Phase [rad],Amplitude",
            |p| format!("{},{}", p.degrees.to_radians(), p.amplitude),
            "",
            None,
        ),
        ("Phase,Ladung", |p| format!("{},{}", p.degrees, p.amplitude), "", None),
        (
            "time,phase,amplitude",
            |p| format!("{},{},{}", p.seconds * 1e3, p.degrees, p.amplitude),
            "mains_hz = 50",
            Some(100),
        ),
        (
            "t,phase,amplitude\nµs,°,",
            |p| format!("{},{},{}", p.seconds * 1e6, p.degrees, p.amplitude),
            "",
            Some(100),
        ),
        (
            "time (s),amplitude",
            |p| format!("{},{}", p.seconds, p.amplitude),
            "mains_hz = 50\ncolumns = ['time', 'amplitude']",
            Some(100),
        ),
        (
            "no,phase,amplitude,width (ns)",
            |p| format!("{},{},{},{}", p.number, p.degrees, p.amplitude, p.number % 5),
            "",
            None,
        ),
    ];
    for (header, row, stated, cycles) in rows {
        let read = Place::with_sites(&[]).read("a.csv", two_a_cycle(header, row), stated).unwrap();
        assert_eq!(
            (phases_and_levels(&read), read.cycles),
            (two_a_cycle_read(1.0), cycles),
            "{header}"
        );
        assert_eq!(read.synchronised, None);
        if header.contains("width") {
            assert_notes(&read, "column 4 (\"width (ns)\") is not read");
        }
    }
}

#[test]
fn phases_from_the_times_of_a_drifting_mains_are_not_synchronised() {
    let table =
        two_a_cycle("time (s),amplitude", |p| format!("{},{}", p.seconds * 1.01, p.amplitude));
    let read = Place::with_sites(&[]).read("a.csv", table, "mains_hz = 50").unwrap();
    assert_eq!(read.synchronised, Some(false));
}

#[test]
fn no_key_turns_a_check_off() {
    let place = Place::with_sites(&[]);
    let swapped = two_a_cycle("time (s),phase (deg),amplitude (V)", |p| {
        format!(
            "{},{},{}",
            p.amplitude as f64 * [1e-3, -1e-3][p.number % 2],
            p.degrees,
            p.seconds / 2.0
        )
    });
    let millivolts =
        two_a_cycle("phase,amplitude (mV)", |p| format!("{},{}", p.degrees, p.amplitude));
    let headed = format!("{}\n{}", ["pC"; 32].join(","), csv(&recording(600, 32)));
    for (table, stated, cause) in [
        (
            &swapped,
            "unit = 'V'\nrange = [-1, 1]\nmains_hz = 50",
            "negative and disagree with the phases",
        ),
        (&swapped, "unit = 'V'\nrange = [-1, 1]\nmains_hz = 50\ncycles = 100", "disagree"),
        (&millivolts, "unit = 'mV'\nrange = [0, 45]\nclip = true", "too many are outside"),
        (&millivolts, "unit = 'pC'\nrange = [0, 100]\ncolumns = ['phase', 'amplitude']", "in mV"),
        (&headed, "unit = 'mV'\nrange = [0, 255]", "in pC"),
    ] {
        assert_has(&place.refusal("a.csv", table, stated), cause);
    }
}

#[test]
fn what_is_no_recording_is_called_by_its_name() {
    let place = Place::with_sites(&[]);
    let wave = |at: usize| (at as f64 * 0.7).sin() / 100.0;
    let samples = (0..4096)
        .map(|at| format!("{:.5},{:.5},{:.5}", at as f64 * 1e-5, wave(at), wave(at + 3)))
        .join("\n");
    let features = format!(
        "{}\n{}",
        (0..40).map(|at| format!("feature_{at}")).join(","),
        csv(&recording(600, 40))
    );
    let labelled = format!(
        "{},label\n{}",
        (0..32).map(|at| format!("bin{at}")).join(","),
        csv(&recording(600, 33))
    );
    let row = |of: fn(&Pulse) -> f64| {
        two_a_cycle("", |pulse| of(pulse).to_string()).trim().replace('\n', "\t")
    };
    place.write("capture-P.txt", row(|pulse| pulse.degrees));
    for (name, table, cause) in [
        ("a.txt", (0..4096).map(wave).join("\n"), "looks like a waveform"),
        ("a.csv", format!("Time (s),CH1 (V),CH2 (V)\n{samples}"), "looks like a waveform"),
        ("a.csv", samples, "looks like a waveform"),
        ("a.csv", features, "40 columns are named \"feature_0\""),
        ("a.csv", labelled, "column 33 (\"label\")"),
        (
            "capture-A.txt",
            row(|pulse| pulse.amplitude as f64),
            "split over capture-A.txt, capture-P.txt",
        ),
    ] {
        for stated in
            ["", "kind = 'sequence'\nphase_bins = 8\nunit = 'V'\nrange = [-99, 99]\nmains_hz = 50"]
        {
            assert_has(&place.refusal(name, &table, stated), cause);
        }
    }
}

#[test]
fn a_short_sequence_says_so() {
    let (place, short) = (Place::with_sites(&[]), recording(50, 128));
    let read = place.read("a.csv", csv(&short), "kind = 'sequence'").unwrap();
    assert_eq!((read.cycles, read.recording), (Some(50), Recording::Sequence(short)));
    let rows = json(place.ssafl("inspect a.csv --json").assert().success());
    assert_has(&rows[0]["notes"].to_string(), "short: 50 cycles");
}
