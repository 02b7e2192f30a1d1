//! Seeded properties of the readers and of the model file.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use ssafl::data::Recording;

use super::writers::*;
use super::*;

fn seeded(cases: u32) -> ProptestConfig {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
    ProptestConfig { cases, rng_seed, failure_persistence, ..ProptestConfig::default() }
}

fn sequences() -> impl Strategy<Value = Sequence> {
    (8..40usize, 16..40usize).prop_flat_map(|(cycles, phases)| {
        vec(any::<u8>(), cycles * phases).prop_map(move |levels| Sequence {
            cycles,
            phases,
            levels,
        })
    })
}

/// Bytes to overwrite, most of them in the headers at either end, and perhaps a place to cut.
type Damage = (Vec<(Index, usize, u8)>, Option<Index>);

fn damage() -> impl Strategy<Value = Damage> {
    let byte = prop_oneof![any::<u8>(), select(b"\0\xff\x7f9-e.,;\n\"".to_vec())];
    (vec((any::<Index>(), 0..4usize, byte), 1..6), proptest::option::weighted(0.2, any::<Index>()))
}

fn damaged(mut bytes: Vec<u8>, (changes, cut): &Damage) -> Vec<u8> {
    let len = bytes.len();
    for &(at, region, byte) in changes {
        let within = |span: usize| at.index(span.min(len));
        bytes[[within(200), within(1024), within(len), len - 1 - within(200)][region]] = byte;
    }
    bytes.truncate(cut.map_or(len, |cut| cut.index(len)));
    bytes
}

static SOUND_FILES: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
    let one = recording(60, 16);
    let written = [
        ("a.npy", plain_npy(&one)),
        ("a.csv", csv(&one).into()),
        ("a.txt", utf16(&csv(&one))),
        ("pulses.csv", pulse_list(&one, 50.0).into()),
        ("a.xml", megger(&one).into()),
        ("a.PD", omicron(&one)[0].clone()),
        ("prps.dat", grid(&one, false)),
        ("prpd.dat", grid(&one, true)),
        ("a.png", png(&one)),
        ("manifest.csv", "file,site,class,group,date\na.npy#1,a,void,7,2024-01-31\n".into()),
    ];
    written.into_iter().chain(FIXTURES.map(|name| (name, fixture(name)))).collect()
});

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn text_reads_back_however_it_is_saved(
        one in sequences(),
        (separator, fraction) in select(vec![(",", ""), (",", ".0"), (";", ",00"), ("\t", ",0"), (" ", "")]),
        end in select(vec!["\n", "\r\n", "\n\n"]),
        [trailing, titled, headed, indexed, wide] in any::<[bool; 5]>(),
    ) {
        let mut rows = lines(&one, separator, |level| format!("{level}{fraction}"));
        if headed {
            rows.insert(0, (1..=one.phases).map(|bin| format!("bin{bin}")).join(separator));
        }
        let mut rows = rows.into_iter().enumerate().map(|(number, row)| {
            let index = if headed && number == 0 { "cycle".into() } else { number.to_string() };
            let index = if indexed { index + separator } else { String::new() };
            format!("{index}{row}{}", if trailing { separator } else { "" })
        });
        let text = format!("{}{}", if titled { "Bay 7\n" } else { "" }, rows.join(end));
        let bytes = if wide { utf16(&text) } else { text.into() };
        let read = Place::with_sites(&[]).read("a.csv", bytes, "kind = 'sequence'")?;
        prop_assert_eq!(read.recording, Recording::Sequence(one));
    }

    #[test]
    fn binary_files_read_back_in_any_type_and_order(
        one in sequences(),
        (dtype, fortran) in (0..4usize, any::<bool>()),
    ) {
        let stored = if fortran { transposed(&one) } else { one.clone() };
        let bytes = stored.levels.iter().flat_map(|&level| match dtype {
            0 => vec![level],
            1 => i16::from(level).to_be_bytes().into(),
            2 => u64::from(level).to_le_bytes().into(),
            _ => f32::from(level).to_be_bytes().into(),
        });
        let dtype = ["|u1", ">i2", "<u8", ">f4"][dtype];
        let array = npy(dtype, fortran, &[one.cycles, one.phases], &bytes.collect_vec());
        let files = [("a.npz", zipped("a.npy", &array)), ("a.npy", array), ("a.dat", grid(&one, false))];
        for (name, bytes) in files {
            let read = Place::with_sites(&[]).read(name, bytes, "kind = 'sequence'")?;
            prop_assert_eq!(read.recording, Recording::Sequence(one.clone()));
        }
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_hint(which in any::<Index>(), damage in damage()) {
        let (place, (name, sound)) = (Place::with_sites(&[]), which.get(&SOUND_FILES));
        let mut bytes = damaged(sound.clone(), &damage);
        // A sound checksum lets the damage reach the chart.
        if name.ends_with(".dat") {
            bytes = with_checksum(bytes[..bytes.len().saturating_sub(4)].to_vec());
        }
        place.write("a.PH", &omicron(&recording(60, 16))[1]);
        match place.read(name, bytes, "kind = 'sequence'\nunit = 'pC'\nrange = [0, 255]") {
            Ok(read) => drop(read.recording.by_level()),
            Err(error) => prop_assert!(error.to_string().contains("\nhint: ")),
        }
    }
}

/// The JSON pointer of everything in `value`.
fn pointers(value: &Value, above: &str) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => (0..).map(|at: usize| at.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    let below =
        inner.into_iter().flat_map(|(key, value)| pointers(value, &format!("{above}/{key}")));
    below.chain((!above.is_empty()).then(|| above.to_owned())).collect()
}

#[test]
fn a_damaged_model_answers_or_is_refused() {
    let place = Place::with_sites(&["a"]);
    let model = place.train(&settings(Preset::Default, ""), "run");
    let (path, file) = (place.path("other/model.safetensors"), place.path("data/a/noise/0.npy"));
    let tries = || {
        let answer = Model::open(place.path("other"))
            .and_then(|model| model.diagnose(&Device::cpu(), [&file])?.remove(0).1);
        match answer {
            Ok(found) => assert!((0.0..=1.0).contains(&found.confidence)),
            Err(error) => assert!(error.to_string().contains("\nhint: ")),
        }
    };
    let sound = std::fs::read(place.path("run/model.safetensors")).unwrap();
    proptest!(seeded(32), |(damage in damage())| {
        place.write("other/model.safetensors", damaged(sound.clone(), &damage));
        tries();
    });

    let description = model.description.clone();
    let odd =
        serde_json::json!([0, 1, -1, 1e-30, 1e30, 1u64 << 62, "", [], ["a"], [1u64 << 62], null]);
    let changes = (select(pointers(&description, "")), select(odd.as_array().unwrap().clone()));
    proptest!(seeded(96), |((pointer, value) in changes)| {
        let mut description = description.clone();
        *description.pointer_mut(&pointer).unwrap() = value;
        ssafl::weights::save(&path, &model.weights, &description).unwrap();
        tries();
    });
}
