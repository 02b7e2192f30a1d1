//! Nothing is misread in silence, and no claim is believed.

use super::writers::*;
use super::*;

#[test]
fn a_refusal_names_the_file_the_place_and_the_fix() {
    let (place, one) = (Place::with_sites(&[]), recording(600, 32));
    let scaled = |to: fn(f64) -> f64| lines(&one, ",", |l| to(l.into()).to_string()).join("\n");
    let with_line = |line: &str| {
        let mut all = lines(&one, ",", |level| level.to_string());
        all[40] = format!("{line}{}", ",0".repeat(30));
        all.join("\n").into_bytes()
    };
    let cut = |mut bytes: Vec<u8>| {
        bytes.truncate(bytes.len() - 10);
        bytes
    };
    let flipped = |mut bytes: Vec<u8>| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        bytes
    };
    let ones: Vec<_> = one.levels.iter().flat_map(|&l| f32::from(l.min(1)).to_le_bytes()).collect();
    let clocked = "time,phase,amplitude\n0.1 s,10,5\n0.2 s,200,6\n0.3 s,100,7";
    place.write("a.PH", cut(omicron(&one)[1].clone()));
    for (name, bytes, stated, parts) in [
        ("a.csv", csv(&recording(64, 64)).into(), "", ["64 x 64", "kind = \"pattern\""]),
        ("a.csv", with_line("0,NaN"), "", ["line 41, column 2", "NaN"]),
        ("a.csv", with_line("0,n/a"), "", ["line 41, column 2", "\"n/a\""]),
        ("a.csv", with_line("0,256"), "", ["line 41, column 2", "range = "]),
        ("a.csv", with_line("0"), "", ["line 41 has 31 values", "cut short"]),
        ("a.csv", cut(csv(&one).into()), "", ["line 600 has", "cut short"]),
        ("a.csv", scaled(|level| level / 255.0).into(), "", ["line 1, ", "range = [0, 1]"]),
        ("a.npy", npy("<f4", false, &[600, 32], &ones), "", ["above 1", "range = [0, 1]"]),
        ("a.csv", scaled(|level| level - 200.0).into(), "", ["line 1, ", "dBm"]),
        ("a.csv", csv(&one).into(), "unit = 'mV'\nrange = [0, 100]", ["outside", "0 to 100 mV"]),
        ("a.csv", clocked.into(), "", ["column 1", "cycles"]),
        ("a.npy", cut(plain_npy(&one)), "", ["19190 bytes", "cut short"]),
        ("a.dat", flipped(grid(&one, false)), "", ["checksum at byte", "damaged"]),
        ("a.dat", cut(grid(&one, false)), "", ["header claims", "cut short"]),
        ("a.dat", vec![0; 460_790], "", ["460790 bytes", "cut short"]),
        ("a.npz", flipped(fixture("numpy.npz")), "", ["", "damaged"]),
        ("a.mat", flipped(fixture("scipy.mat")), "", ["", "damaged"]),
        ("a.xlsx", flipped(fixture("openpyxl.xlsx")), "", ["sheet2.xml", "damaged"]),
        ("a.xml", cut(megger(&one).into()), "", ["XML", "cut short"]),
        ("a.PD", omicron(&one)[0].clone(), "", [".PH file", "cut short"]),
    ] {
        let message = place.read(name, bytes, stated).unwrap_err().to_string();
        assert!(parts.iter().chain(&[name, "\nhint: "]).all(|p| message.contains(p)), "{message}");
    }
    let misspelt = place.read("a.csv", csv(&one), "rnage = [0, 1]").unwrap_err().to_string();
    assert!(misspelt.contains("dataset.toml") && misspelt.contains("rnage"), "{misspelt}");
}

#[test]
fn training_lists_every_unreadable_file_or_goes_on_without_them() {
    let place = Place::with_sites(&["a"]);
    place.write("data/a/noise/cut.csv", "1,2,3\n4,5");
    place.write("data/a/unlabeled/other.wav", "RIFF");
    let line = "train data --out run --config small.toml --device cpu";
    says(says(place.ssafl(line).assert().failure(), "cut.csv"), "other.wav");
    assert!(!place.path("run").exists());
    says(place.ssafl(line).arg("--skip-unreadable").assert().success(), "cut.csv");
}

/// Elsewhere, the limit on a process's data does not count its mappings.
#[cfg(target_os = "linux")]
#[test]
fn claims_of_gigabytes_are_refused_within_a_second_and_200_mb() {
    let (place, huge) = (Place::with_sites(&[]), 3_000_000_000u32.to_le_bytes());
    let patched = |mut bytes: Vec<u8>, at: usize| {
        bytes[at..at + 4].copy_from_slice(&huge);
        bytes
    };
    let bomb = |name| {
        let zip = zipped(name, &[0; 100]);
        let directory = zip.windows(4).position(|signature| signature == b"PK\x01\x02").unwrap();
        patched(zip, directory + 24)
    };
    let chart = patched(grid(&recording(8, 8), false), 512 + 363);
    place.write("in/a.npy", npy("<f8", false, &[1 << 26, 128], &[]));
    place.write("in/b.npz", bomb("b.npy"));
    place.write("in/c.xlsx", bomb("xl/sharedStrings.xml"));
    place.write("in/d.mat", patched(fixture("scipy-plain.mat"), 132));
    place.write("in/e.dat", with_checksum(chart[..chart.len() - 4].to_vec()));
    std::fs::File::create(place.path("in/f.csv")).unwrap().set_len(3 << 30).unwrap();

    let limited = "ulimit -t 1 && ulimit -d 200000 && exec \"$0\" inspect in --json --threads 2";
    let mut shell = Command::new("sh");
    shell.args(["-c", limited, env!("CARGO_BIN_EXE_ssafl")]).current_dir(place.path(""));
    let rows = json(shell.assert().code(1));
    let is_refused = |row: &&Value| row["error"].to_string().contains("more than");
    assert_eq!(rows.as_array().unwrap().iter().filter(is_refused).count(), 6, "{rows:#}");
}
