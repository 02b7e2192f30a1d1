//! Following a hint gives the right recording.

use itertools::Itertools;
use ssafl::data::Recording;

use super::writers::*;
use super::*;

/// A line of `dataset.toml` that a hint spells out, or a key that it names and the value to give it.
#[derive(Clone, Copy)]
enum Step {
    Spelt(&'static str),
    Named(&'static str, &'static str),
}
use Step::*;

/// Takes each step only after a refusal whose hint has it.
#[track_caller]
fn follow(name: &str, bytes: impl AsRef<[u8]>, stated: &str, steps: &[Step]) -> Vec<Reading> {
    let (place, mut stated) = (Place::with_sites(&[]), stated.parse::<toml::Table>().unwrap());
    for &step in steps {
        let refusal = place.refusal(name, &bytes, &stated.to_string());
        let (part, line) = match step {
            Spelt(line) => (line, line),
            Named(key, line) => (key, line),
        };
        assert_has(refusal.split_once("\nhint: ").unwrap().1, part);
        stated.extend(line.parse::<toml::Table>().unwrap());
    }
    place.read_all(name, bytes, &stated.to_string()).unwrap()
}

const RANGE: Step = Named("range = [LOW, HIGH]", "unit = 'mV'\nrange = [0, 255]");

#[test]
fn hints_on_pulse_lists() {
    type Row = fn(&Pulse) -> String;
    let plain: Row = |p| format!("{},{}", p.degrees, p.amplitude);
    let timed: Row = |p| format!("{},{},{}", p.seconds, p.degrees, p.amplitude);
    let third: Row = |p| format!("{},{},{}", p.degrees, p.amplitude, p.number % 3);
    let hz = Named("mains_hz", "mains_hz = 50");
    let cases: &[(&str, Row, &str, &[Step])] = &[
        ("", plain, "", &[Named("columns to 2 names", "columns = ['phase', 'amplitude']")]),
        (
            "",
            plain,
            "columns = ['time', 'phase', 'amplitude']",
            &[Named("columns to 2 names", "columns = ['phase', 'amplitude']")],
        ),
        ("phase,utslag", plain, "", &[Spelt(r#"columns = ["phase", "amplitude"]"#)]),
        (
            "phase,peak,charge",
            third,
            "",
            &[Named("columns to 3 names", "columns = ['phase', 'amplitude', '']")],
        ),
        ("phase,amplitude,flags", third, "", &[Spelt(r#"columns = ["phase", "amplitude", ""]"#)]),
        (
            "phase,dBm",
            plain,
            "",
            &[Named("unit = \"dBm\" and range = [LOW, HIGH]", "unit = 'dBm'\nrange = [0, 255]")],
        ),
        ("phase,amplitude (mA)", plain, "", &[Named("in that unit", "range = [0, 255]")]),
        ("phase,amplitude", plain, "range = [-255, 255]", &[Named("unit", "unit = 'mV'")]),
        ("phase (?x),amplitude", plain, "", &[Spelt(r#"columns = ["phase (deg)", "amplitude"]"#)]),
        (
            "phase,amplitude",
            |p| format!("{},{}", p.degrees / 18.0, p.amplitude),
            "",
            &[Named("ms", "columns = ['phase (ms)', 'amplitude']"), hz],
        ),
        (
            "phase_bin,amplitude",
            |p| format!("{},{}", (p.degrees / 360.0 * 128.0 + 0.02).floor(), p.amplitude),
            "",
            &[Named("phase_bins", "phase_bins = 128")],
        ),
        ("time,phase,amplitude", timed, "mains_hz = 60", &[Spelt("mains_hz = 50")]),
        (
            "time (ms),phase,amplitude",
            timed,
            "",
            &[Spelt(r#"columns = ["time (s)", "phase", "amplitude"]"#)],
        ),
        ("time,phase,amplitude", timed, "cycles = 60", &[Named("cycles", "cycles = 100")]),
        (
            "time,phase,amplitude",
            |p| format!("{:.0},{},{}", p.seconds.floor(), p.degrees, p.amplitude),
            "",
            &[hz, Spelt(r#"columns = ["time (s)", "phase", "amplitude"]"#)],
        ),
        (
            "time,phase,amplitude",
            |p| format!("12:00:{:.3},{},{}", p.seconds, p.degrees, p.amplitude),
            "",
            &[Named("cycles", "cycles = 100")],
        ),
        (
            "time,amplitude",
            |p| format!("{},{}", p.seconds, p.amplitude),
            "",
            &[Spelt(r#"columns = ["time (s)", "amplitude"]"#), hz],
        ),
        (
            "phase\tamplitude",
            |p| format!("{}\t{},000", p.degrees, p.amplitude),
            "",
            &[Named("decimal_mark", "decimal_mark = 'comma'")],
        ),
    ];
    for &(header, row, stated, steps) in cases {
        let read = follow("a.csv", two_a_cycle(header, row), stated, steps);
        assert_eq!(phases_and_levels(&read[0]), two_a_cycle_read(1.0), "{header}");
    }

    let table = two_a_cycle("phase,amplitude,antall", third);
    let counted =
        follow("a.csv", &table, "", &[Spelt(r#"columns = ["phase", "amplitude", "count"]"#)]);
    assert_eq!(counted[0].recording.shape()[0], (0..200).map(|number| number % 3).sum::<usize>());
    let channels =
        follow("a.csv", &table, "", &[Spelt(r#"columns = ["phase", "amplitude", "channel"]"#)]);
    assert_eq!(channels.iter().map(|read| read.recording.shape()[0]).collect_vec(), [67, 67, 66]);
}

#[test]
fn a_pulse_past_the_range_is_clipped_on_request() {
    let table = two_a_cycle("phase,amplitude (mV)", |p| {
        format!("{},{}", p.degrees, if p.number == 9 { 300 } else { p.amplitude })
    });
    let stated = "unit = 'mV'\nrange = [0, 255]";
    let place = Place::with_sites(&[]);
    assert_has(&place.refusal("a.csv", &table, stated), "run from 40 to 300");
    let mut expected = two_a_cycle_read(1.0);
    expected[9].1 = 255;
    assert_eq!(
        phases_and_levels(&follow("a.csv", table, stated, &[Spelt("clip = true")])[0]),
        expected
    );
    assert_eq!(
        json(place.ssafl("inspect --clip a.csv --json").assert().success())[0]["max"],
        255.0
    );
}

#[test]
fn other_encodings_are_refused_until_they_are_stated() {
    let rows = two_a_cycle("", |p| format!("{};{}", p.degrees, p.amplitude));
    for (header, encoding, stated, gain) in [
        (
            &b"Phase [\xb0];Charge [\xb5V]"[..],
            Named("\"windows-1252\"", "encoding = 'windows-1252'"),
            "unit = 'mV'\nrange = [0, 0.085]",
            3.0,
        ),
        (b"\xcf\xe0\xce\xbb;\xb7\xf9\xd6\xb5", Named("\"gbk\"", "encoding = 'gbk'"), "", 1.0),
        (b"\xc0\xa7\xbb\xf3;\xc1\xf8\xc6\xf8", Named("\"euc-kr\"", "encoding = 'cp949'"), "", 1.0),
    ] {
        let read = follow("a.csv", [header, rows.as_bytes()].concat(), stated, &[encoding]);
        assert_eq!(phases_and_levels(&read[0]), two_a_cycle_read(gain));
    }
}

#[test]
fn hints_on_sequences() {
    let (one, short) = (recording(600, 32), recording(50, 32));
    let scaled =
        |to: fn(f64) -> f64| lines(&one, ",", |l| to(l.into()).to_string()).join("\n").into_bytes();
    let two = [("a.npy", &plain_npy(&one)[..]), ("b.npy", &plain_npy(&short))];
    let ones =
        Sequence { levels: one.levels.iter().map(|&level| level.min(1)).collect(), ..one.clone() };
    let (long, wide) = (recording(20, 128), Sequence { cycles: 2, phases: 9600, ..one.clone() });
    let kind = Spelt("kind = \"sequence\"");
    type Case<'a> = (&'a str, Vec<u8>, &'a str, &'a [Step], &'a Sequence);
    let cases: &[Case] = &[
        ("a.csv", csv(&short).into(), "", &[kind], &short),
        (
            "a.csv",
            csv(&transposed(&short)).into(),
            "",
            &[Named(
                "orientation = \"phase-rows\"",
                "kind = 'sequence'\norientation = 'phase-rows'",
            )],
            &short,
        ),
        (
            "a.csv",
            one.levels.iter().join("\n").into(),
            "",
            &[Named("phase_bins", "kind = 'sequence'\nphase_bins = 32")],
            &one,
        ),
        (
            "a.csv",
            csv(&wide).into(),
            "kind = 'sequence'",
            &[Named("phase_bins", "phase_bins = 32")],
            &one,
        ),
        ("a.csv", csv(&one).into(), "unit = 'mV'\nrange = [0, 100]", &[RANGE], &one),
        ("a.csv", scaled(|level| level / 255.0), "", &[Spelt("range = [0, 1]")], &one),
        (
            "a.csv",
            scaled(|level| level - 255.0),
            "",
            &[Named("dBm", "unit = 'dBm'\nrange = [-255, 0]")],
            &one,
        ),
        (
            "a.csv",
            scaled(|level| if level == 0.0 { -999.0 } else { level }),
            "unit = 'mV'\nrange = [0, 255]",
            &[Named("no_pulse", "no_pulse = -999")],
            &one,
        ),
        (
            "a.csv",
            scaled(|level| if level == 0.0 { 0.0 } else { level - 255.0 }),
            "unit = 'dBm'\nrange = [-255, 0]",
            &[Spelt("no_pulse = 0")],
            &one,
        ),
        ("a.csv", csv(&ones).into(), "", &[Spelt("unit = \"counts\"")], &ones),
        ("a.npz", zipped_all(&two), "", &[Named("variable", "variable = 'a'")], &one),
        (
            "a.xlsx",
            fixture("openpyxl.xlsx"),
            "variable = 'x'",
            &[Named("variable", "variable = 'PRPS'")],
            &one,
        ),
        (
            "a.dat",
            [&[7; 8][..], &long.levels].concat(),
            "",
            &[Named("header_bytes", "header_bytes = 8")],
            &long,
        ),
    ];
    for (at, (name, bytes, stated, steps, expected)) in cases.iter().enumerate() {
        assert!(
            follow(name, bytes, stated, steps)[0].recording
                == Recording::Sequence((*expected).clone()),
            "{at}"
        );
    }
    let pattern = follow("a.csv", csv(&counts(&one)), "", &[Spelt("kind = \"pattern\"")]).remove(0);
    assert_eq!(
        pattern.recording.fingerprint(),
        Recording::Pattern(Recording::Sequence(one).by_level().unwrap()).fingerprint()
    );
    let stack = follow(
        "a.mat",
        fixture("stack.mat"),
        "kind = 'sequence'",
        &[Spelt("stack_axis = \"first\"")],
    );
    assert!(stack.len() == 16 && stack[0].recording == Recording::Sequence(recording(20, 32)));
}

#[test]
fn hints_on_pictures() {
    let plot = Named("plot = [LEFT, TOP, WIDTH, HEIGHT]", "plot = [73, 38, 255, 202]");
    for stated in ["", "plot = [0, 0, 9000, 10]"] {
        let read = follow("a.png", fixture("two-plots.png"), stated, &[plot]);
        assert!(super::pictures::likeness(&read[0]) > 0.9);
    }
    let refusal =
        Place::with_sites(&[]).refusal("a.png", fixture("light.png"), "colour_map = 'hot'");
    assert_has(&refusal, "leave out `colour_map`");
    assert!(super::pictures::likeness(&follow("a.png", fixture("light.png"), "", &[])[0]) > 0.9);
}

/// Each of `refused` gets a hint with its words, and the `right` flags follow those hints.
#[track_caller]
fn follow_flags(place: &Place, command: &str, refused: &[(&str, &str)], right: &str) -> Assert {
    let run = |flags: &str| place.ssafl(format!("{command} --device cpu {flags}").trim()).assert();
    for (flags, words) in refused {
        let log = String::from_utf8(run(flags).failure().get_output().stderr.clone()).unwrap();
        assert_has(log.split_once("\nhint: ").unwrap_or_else(|| panic!("{log}")).1, words);
    }
    run(right).success()
}

#[test]
fn hints_on_flags() {
    let place = Place::with_sites(&[]);
    for (site, class) in ["a", "b"].into_iter().cartesian_product(["corona", "noise"]) {
        place.record(&format!("data/{site}/{class}/{class}_202401#.npy"), class, 4);
    }
    place.write("data/dataset.toml", "unit = 'mV'\nrange = [0, 255]\nsites.b.range = [0, 510]");
    let train = "train data --out run --config small.toml --input pattern --set pretrain.rounds=0";
    let refused = [
        ("--sites 3", "leave out --sites"),
        ("--split date", "give a --name-pattern with {date}"),
        ("--split group --name-pattern {group}_{date}", "set --split to date"),
    ];
    follow_flags(&place, train, &refused, "--split date --name-pattern {group}_{date}");
    let listed = place.lines("run/recordings.jsonl").into_iter();
    let tested = listed.filter(|one| one["part"] == "test").collect_vec();
    assert!(tested.len() == 4 && tested.iter().all(|one| one["file"].to_string().contains("0113")));

    place.record("new/bay-#.npy", "corona", 1);
    let refused = [("", "name its site with --site"), ("--site c", "name one of a, b")];
    let rows = json(follow_flags(&place, "diagnose run new --json", &refused, "--site b"));
    assert_eq!(rows[0]["measurements"]["unit"], "mV");
    let by_group = "diagnose run new --json --site a --by group";
    let refused = [("", "change the pattern")];
    let rows = json(follow_flags(&place, by_group, &refused, "--name-pattern {group}-{n}"));
    assert_eq!(rows[0]["group"], "bay");

    place.write("a.png", png(&recording(600, 32)));
    let refused = [("", "--colour-map turns a picture into a pattern")];
    let rows = json(follow_flags(
        &place,
        "diagnose run a.png --json --site a",
        &refused,
        "--colour-map grey",
    ));
    assert!(rows[0]["class"].is_string());
}
