//! One recording, written as each instrument and program would.

use std::io::{Cursor, Write};

use itertools::Itertools;

use super::*;

pub const FIXTURES: [&str; 9] = [
    "struct.mat",
    "struct-7.3.mat",
    "plain.h5",
    "hidden.xlsx",
    "numpy.npz",
    "scipy.mat",
    "scipy-plain.mat",
    "version-7.3.mat",
    "openpyxl.xlsx",
];

/// Corona over weak noise; `fixtures/generate.py` has the same formula.
pub fn recording(cycles: usize, phases: usize) -> Sequence {
    let level = |(cycle, phase): (usize, usize)| match (cycle * 7919
        + phase * 104_729
        + cycle * cycle * 31)
        % 1000
    {
        mixed @ ..300 if phase < 8 => 100 + (mixed % 60) as u8,
        mixed @ 950.. => 1 + (mixed % 11) as u8,
        _ => 0,
    };
    Sequence {
        cycles,
        phases,
        levels: (0..cycles).cartesian_product(0..phases).map(level).collect(),
    }
}

pub fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pipeline/files/fixtures");
    std::fs::read(folder.join(name)).unwrap()
}

pub fn transposed(Sequence { cycles, phases, levels }: &Sequence) -> Sequence {
    let column = |phase| levels.iter().copied().skip(phase).step_by(*phases);
    Sequence { cycles: *phases, phases: *cycles, levels: (0..*phases).flat_map(column).collect() }
}

/// The pulses of each level, as a table of 256 rows.
pub fn counts(sequence: &Sequence) -> Sequence {
    let mut levels = vec![0; 256 * sequence.phases];
    for (cell, &level) in sequence.levels.iter().enumerate().filter(|(_, level)| **level > 0) {
        levels[usize::from(level) * sequence.phases + cell % sequence.phases] += 1;
    }
    Sequence { cycles: 256, phases: sequence.phases, levels }
}

pub fn lines(table: &Sequence, separator: &str, cell: impl Fn(u8) -> String) -> Vec<String> {
    let line = |row: &[u8]| row.iter().map(|&level| cell(level)).join(separator);
    table.levels.chunks(table.phases).map(line).collect()
}

pub fn csv(table: &Sequence) -> String {
    lines(table, ",", |level| level.to_string()).join("\n")
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn npy(dtype: &str, fortran: bool, shape: &[usize], values: &[u8]) -> Vec<u8> {
    let (order, shape) = (if fortran { "True" } else { "False" }, shape.iter().join(", "));
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape},)}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), values]
        .concat()
}

pub fn plain_npy(table: &Sequence) -> Vec<u8> {
    npy("|u1", false, &[table.cycles, table.phases], &table.levels)
}

pub fn zipped(name: &str, content: &[u8]) -> Vec<u8> {
    zipped_all(&[(name, content)])
}

pub fn zipped_all(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each pulse's time in seconds at `hz`, its phase in turns and its level.
pub fn pulses(sequence: &Sequence, hz: f64) -> impl Iterator<Item = (f64, f64, u8)> {
    let found = sequence.levels.iter().enumerate().filter(|(_, level)| **level > 0);
    found.map(move |(cell, &level)| {
        let cycles = (cell as f64 + 0.5) / sequence.phases as f64;
        (cycles / hz, cycles.fract(), level)
    })
}

pub fn pulse_list(sequence: &Sequence, hz: f64) -> String {
    let line = |(time, turn, level)| format!("{time},{},{level}\n", turn * 360.0);
    format!("Time (s),Phase (deg),Amplitude\n{}", pulses(sequence, hz).map(line).join(""))
}

/// The `.PD` and the `.PH` file, with a level as so many pC.
pub fn omicron(sequence: &Sequence) -> [Vec<u8>; 2] {
    let record = |(time, _, level): (f64, f64, u8)| {
        [&(f32::from(level) * 1e-12).to_le_bytes()[..], &time.to_le_bytes()].concat()
    };
    let phases = pulses(sequence, 50.0).flat_map(|(_, turn, _)| turn.to_le_bytes());
    [pulses(sequence, 50.0).flat_map(record).collect(), phases.collect()]
}

pub fn megger(sequence: &Sequence) -> String {
    let list = |value: fn(f64, u8) -> f64| {
        pulses(sequence, 60.0).map(|(_, turn, level)| value(turn, level)).join(" ")
    };
    let times = list(|turn, _| turn * 1000.0 / 60.0);
    let (pixels, quantities) = (list(|_, level| f64::from(255 - level)), list(|_, _| 1.0));
    format!(
        "<time version=\"1\"><time>0</time><sweep_rate>60</sweep_rate><times>{times}</times>\
         <quantity>{quantities}</quantity><pixel>{pixels}</pixel></time>"
    )
}

/// A Chinese grid file with one UHF chart of bytes, from 0 to 255 mV.
pub fn grid(sequence: &Sequence, as_pattern: bool) -> Vec<u8> {
    let values =
        if as_pattern { transposed(&counts(sequence)).levels } else { sequence.levels.clone() };
    let mut file = [&[0; 1024][..], &values, &[0; 32]].concat();
    let word = |count: usize| (count as u32).to_le_bytes();
    for (at, field) in [
        (0, &word(file.len() + 4)[..]),
        (282, &50f32.to_le_bytes()),
        (286, &[1]),
        (512, &[if as_pattern { 0x21 } else { 0x22 }]),
        (512 + 1, &word(512 + values.len())),
        (512 + 336, &[2, 6]),
        (512 + 342, &255f32.to_le_bytes()),
        (512 + 355, &[sequence.phases, 256, sequence.cycles].map(word).concat()),
    ] {
        file[at..][..field.len()].copy_from_slice(field);
    }
    with_checksum(file)
}

pub fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Each pixel's grey is a count, with the highest amplitude at the top.
pub fn png(sequence: &Sequence) -> Vec<u8> {
    let pixels = counts(sequence).levels.rchunks(sequence.phases).flatten().copied().collect();
    let mut bytes = Cursor::new(Vec::new());
    let image = image::GrayImage::from_raw(sequence.phases as u32, 256, pixels).unwrap();
    image.write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

/// One of two pulses a cycle at 50 Hz, near 90° and 270°.
pub struct Pulse {
    pub number: usize,
    pub seconds: f64,
    pub degrees: f64,
    pub amplitude: usize,
}

/// A table of 200 such pulses.
pub fn two_a_cycle(header: &str, row: impl Fn(&Pulse) -> String) -> String {
    let pulse = |number: usize| {
        let degrees = (80 + 180 * (number % 2) + number * 7 % 21) as f64;
        let seconds = ((number / 2) as f64 + degrees / 360.0) / 50.0;
        Pulse { number, seconds, degrees, amplitude: 40 + number * 13 % 21 }
    };
    format!("{header}\n{}\n", (0..200).map(|number| row(&pulse(number))).join("\n"))
}

/// Their phase bins of 128, and their levels if each amplitude is `gain` of them.
pub fn two_a_cycle_read(gain: f64) -> Vec<(u16, u8)> {
    let table = two_a_cycle("", |pulse| format!("{} {}", pulse.degrees, pulse.amplitude));
    let numbers = table.split_whitespace().map(|number| number.parse::<f64>().unwrap());
    numbers
        .tuples()
        .map(|(degrees, level)| {
            ((degrees * 128.0 / 360.0 + 0.02) as u16, (level * gain).round() as u8)
        })
        .collect()
}

pub fn phases_and_levels(read: &Reading) -> Vec<(u16, u8)> {
    let data::Recording::Pulses(pulses) = &read.recording else { panic!("{:?}", read.notes) };
    pulses.list.iter().map(|pulse| (pulse.phase, pulse.level)).collect()
}
