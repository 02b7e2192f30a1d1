//! However a recording is saved, the network sees the same.

use itertools::Itertools;
use ssafl::data::Recording;

use super::writers::*;
use super::*;

/// Each form's file name, its bytes and what its `dataset.toml` states.
fn lossless_forms(one: &Sequence) -> Vec<(&'static str, Vec<u8>, String)> {
    let plain = |level: u8| level.to_string();
    let dbm = |level| (-80.0 + f64::from(level) * 80.0 / 255.0).to_string();
    let angles = (0..32).map(|bin| f64::from(bin) * 11.25).join("\t");
    let indexed =
        lines(one, "\t", plain).into_iter().zip(1..).map(|(row, n)| format!("{n}\t{row}"));
    let titled = format!("변전소 1, 2024-01-31\n\ncycle\t{angles}\n{}", indexed.format("\n\n"));
    let german = lines(one, ";", |level| format!("{level},0")).join(";\r\n");
    let doubles = transposed(one).levels.into_iter().flat_map(|l| f64::from(l).to_le_bytes());
    let mut turned = one.clone();
    turned.levels.chunks_mut(32).for_each(|cycle| cycle.rotate_left(8));
    let length = "cycles = 600\nphase_bins = 32";
    let forms = [
        ("plain.npy", plain_npy(one), ""),
        ("相位.NPY", plain_npy(&transposed(one)), ""),
        ("fortran.npy", npy("<f8", true, &[600, 32], &doubles.collect_vec()), ""),
        ("turned.npy", plain_npy(&turned), "phase_offset = 90"),
        ("plain.csv", csv(one).into(), ""),
        ("부분방전.CSV", csv(&transposed(one)).into(), ""),
        ("german.csv", format!("\u{feff}{german}").into(), ""),
        ("titled.tsv", utf16(&titled), ""),
        ("spaced.txt", lines(one, "  ", |level| format!("{level}.0")).join("\n").into(), ""),
        ("dbm.csv", lines(one, ",", dbm).join("\n").into(), "unit = 'dBm'\nrange = [-80, 0]"),
        ("pulses-50.csv", pulse_list(one, 50.0).into(), length),
        ("pulses-60.csv", pulse_list(one, 60.0).into(), length),
        ("counts.csv", csv(&counts(one)).into(), "kind = 'pattern'\ncycles = 600"),
        ("counts.png", png(one), &format!("colour_map = 'grey'\n{length}")),
        ("megger.xml", megger(one).into(), length),
        ("mpd.PD", omicron(one)[0].clone(), &format!("unit = 'pC'\nrange = [0, 255]\n{length}")),
        ("grid-prps.dat", grid(one, false), ""),
        ("grid-prpd.dat", grid(one, true), ""),
    ];
    let fixtures = FIXTURES.map(|name| (name, fixture(name), ""));
    let owned = |(name, bytes, stated): (_, _, &str)| (name, bytes, stated.to_owned());
    forms.into_iter().chain(fixtures).map(owned).collect()
}

#[test]
fn every_lossless_form_gives_one_input_and_one_diagnosis() {
    let (place, one) = (Place::with_sites(&["a"]), recording(600, 32));
    place.train(&settings(Preset::Default, ""), "run");
    let forms = lossless_forms(&one);
    for (number, (name, bytes, stated)) in forms.iter().enumerate() {
        place.write(&format!("forms/{number}/{name}"), bytes);
        place.write(&format!("forms/{number}/dataset.toml"), stated);
        if *name == "mpd.PD" {
            place.write(&format!("forms/{number}/mpd.PH"), &omicron(&one)[1]);
        }
    }
    let answers = json(place.ssafl("diagnose run forms --json --device cpu").assert().success());
    place.ssafl("inspect forms --run run --npy inputs.npy").assert().success();
    let inputs = std::fs::read(place.path("inputs.npy")).unwrap();
    let inputs = npyz::NpyFile::new(&inputs[..]).unwrap();
    assert_eq!(inputs.shape(), [forms.len() as u64, 1, 32, 32]);
    let inputs: Vec<f32> = inputs.into_vec().unwrap();
    assert!(inputs.iter().any(|&cell| cell > 0.0));
    for (answer, input) in answers.as_array().unwrap().iter().zip_eq(inputs.chunks(32 * 32)) {
        assert!(input == &inputs[..32 * 32], "{}", answer["file"]);
        assert_eq!(answer["probabilities"], answers[0]["probabilities"], "{}", answer["file"]);
    }
    let warning = |name: &str| {
        let mut answers = answers.as_array().unwrap().iter();
        answers.find(|row| row["file"].to_string().contains(name)).unwrap()["warning"].to_string()
    };
    assert!(
        warning("dbm.csv").contains("-80 to 0 dBm") && warning("counts.csv").contains("pattern")
    );
    assert_eq!(warning("german.csv"), "null");
}

#[test]
fn korean_files_give_their_minute() {
    let (place, minute) = (Place::with_sites(&[]), recording(3600, 128));
    let padded = |before, after| [&vec![7; before], &minute.levels[..], &vec![7; after]].concat();
    let seconds = Sequence { cycles: 60, phases: 7680, levels: minute.levels.clone() };
    for (name, bytes, stated) in [
        ("a.dat", padded(0, 0), ""),
        ("a.DAT", padded(167, 0), ""),
        ("a.dat", padded(227, 0), ""),
        ("a.dat", padded(167, 60), "header_bytes = 167"),
        ("a.csv", csv(&seconds).into(), ""),
    ] {
        let read = place.read(name, &bytes, stated).unwrap().recording;
        assert!(read == Recording::Sequence(minute.clone()), "{name} of {} bytes", bytes.len());
    }
}

#[test]
fn a_model_reads_each_sites_files_as_its_training_did() {
    let (place, one) = (Place::with_sites(&["a"]), recording(600, 32));
    let volts = |table| lines(table, ",", |l| (f64::from(l) / 255.0).to_string()).join("\n");
    place.write("data/dataset.toml", "[sites.b]\nunit = 'V'\nrange = [0, 1]");
    place.write("data/b/Corona /0.csv", volts(&one));
    place.write("data/b/Corona /README.txt", "not a recording");
    place.train(&settings(Preset::Default, ""), "run");
    place.write("volts.csv", volts(&one));
    place.write("levels.npy", plain_npy(&one));
    let answers = json(place.ssafl("diagnose run volts.csv levels.npy --json").assert().success());
    assert_eq!(answers[0]["probabilities"], answers[1]["probabilities"]);
}

#[test]
fn a_manifest_lists_stacks_and_inspect_finds_the_copies() {
    let (place, one) = (Place::with_sites(&[]), recording(600, 32));
    let other: Vec<_> = one.levels.iter().map(|level| level / 2).collect();
    place.write("stack.npy", npy("|u1", false, &[2, 600, 32], &[&one.levels[..], &other].concat()));
    place.write("in/copy.csv", csv(&one));
    let rows = "File;Site;Class;Group;Date\nstack.npy#1;서울;Void;7;2024/1/31\n\
                stack.npy#2;서울;unlabelled;7;2024/2/1\nin\\copy.csv;부산;noise;8;20240202";
    place.write("list.csv", utf16(rows));
    let entries = data::scan(&place.path("list.csv"), None).unwrap();
    let fields = entries.iter().map(|e| (&*e.site, e.class.as_deref(), e.date.as_deref().unwrap()));
    assert_eq!(
        fields.collect_vec(),
        [
            ("서울", Some("void"), "2024-01-31"),
            ("서울", None, "2024-02-01"),
            ("부산", Some("noise"), "2024-02-02")
        ]
    );
    let rows = json(place.ssafl("inspect list.csv --json --png all.png").assert().success());
    let mean = one.levels.iter().map(|&level| f64::from(level)).sum::<f64>() / 19_200.0;
    approx::assert_relative_eq!(rows[0]["mean"].as_f64().unwrap(), mean, epsilon = 1e-12);
    assert_eq!((&rows[0]["kind"], &rows[0]["max"]), (&"sequence".into(), &159.0.into()));
    assert_eq!(rows[2]["duplicate_of"], rows[0]["file"]);
    assert!(rows[1]["duplicate_of"].is_null());
    let (width, height) = image::image_dimensions(place.path("all.png")).unwrap();
    assert_eq!((width / 660, height / 340), (2, 3));
}
