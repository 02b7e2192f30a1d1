//! One class, site or group has one name, and a slip of the pen makes no new one.

use itertools::Itertools;

use super::*;

fn distinct(entries: &[data::Entry], name: fn(&data::Entry) -> Option<&str>) -> Vec<&str> {
    entries.iter().filter_map(name).unique().sorted().collect()
}

#[test]
fn case_and_unicode_forms_do_not_tell_names_apart() {
    let place = Place::with_sites(&[]);
    let (composed, decomposed) = ("\u{c815}", "\u{110c}\u{1165}\u{11bc}");
    let rows = format!(
        "file,site,class,group\na,north,{composed},bay-1\nb,north,{decomposed},Bay-1\nc,North,void,{composed}\nd,north,void,{decomposed}"
    );
    place.write("list.csv", rows);
    let entries = data::scan(&place.path("list.csv"), None).unwrap();
    assert_eq!(distinct(&entries, |entry| Some(&entry.site)), ["north"]);
    assert_eq!(distinct(&entries, |entry| entry.class.as_deref()), ["void", composed]);
    assert_eq!(distinct(&entries, |entry| entry.group.as_deref()), ["bay-1", composed]);
}

/// Other systems allow no such names.
#[cfg(target_os = "linux")]
#[test]
fn a_folder_whose_name_is_not_utf8_is_refused() {
    use std::os::unix::ffi::OsStrExt;
    let place = Place::with_sites(&[]);
    for name in [b"\xc1\xa4\xbb\xf3", b"\xba\xb8\xc0\xcc"] {
        let folder = place.path("data").join(std::ffi::OsStr::from_bytes(name));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("a.npy"), "").unwrap();
    }
    assert_has(&data::scan(&place.path("data"), None).unwrap_err().to_string(), "is not UTF-8");
}

#[test]
fn a_misspelt_or_doubtful_label_is_no_class() {
    let place = Place::with_sites(&["a"]);
    let relabel = |class: &str| {
        place.write("labels.csv", format!("file,site,class\ndata/a/unlabeled/0.npy,A,{class}"));
        let mut entries = data::scan(&place.path("data"), None)?;
        Catalog::default().relabel(&mut entries, &place.path("labels.csv"))?;
        Ok::<_, data::DataError>(distinct(&entries, |entry| entry.class.as_deref()).join(" "))
    };
    for (class, cause) in [
        ("viod", "of \"void\""),
        ("corna", "of \"corona\""),
        ("?", "not a class"),
        ("unsure", "not a class"),
    ] {
        assert_has(&relabel(class).unwrap_err().to_string(), cause);
    }
    assert_eq!(relabel("Treeing").unwrap(), "corona noise treeing");
    assert_has(&relabel("noisy").unwrap_err().to_string(), r#""noisy" = "noisy" under [classes]"#);
    place.write("dataset.toml", "[classes]\n\"noisy\" = \"noisy\"\nCorona = 'void'");
    assert_eq!(relabel("noisy").unwrap(), "noise noisy void");
}

#[test]
fn a_recording_under_two_labels_is_refused_by_name() {
    let place = Place::with_sites(&["a"]);
    std::fs::copy(place.path("data/a/noise/3.npy"), place.path("data/a/corona/copy.npy")).unwrap();
    let refusal = place.ssafl("train data --out run --config small.toml --device cpu").assert();
    says(says(refusal.failure(), "copy.npy"), "3.npy is labelled \"noise\"");
}

#[test]
fn diagnose_names_a_stray_file_and_an_unknown_site() {
    let place = Place::with_sites(&["a"]);
    place.train(&settings(Preset::Default, ""), "run");
    place.record("drop/bay#_20240131-1000.npy", "corona", 2);
    place.write("drop/instrument.log", "started");
    let line = "diagnose run drop --by group --name-pattern {group}_{date} --json --device cpu";
    let sensors = json(says(place.ssafl(line).assert().failure(), "instrument.log"));
    assert_eq!(sensors.as_array().unwrap().len(), 2);

    let line = "diagnose run drop/bay10_20240131-1000.npy --device cpu --range 0,300 --csv --site";
    says(place.ssafl(line).arg("b").assert().failure(), "leave out --site, or name one of a");
    let table = place.ssafl(line).arg("a").assert().success().get_output().stdout.clone();
    let table = String::from_utf8(table).unwrap();
    assert!(table.lines().next().unwrap().ends_with(",warning") && table.contains("0 to 300"));
}
