//! One reader for each file format, chosen by the extension.

mod npy;
mod picture;
mod table;

use std::fs;
use std::path::Path;

use super::{DataError, Recording, Result};
pub use npy::write_npy;

/// Room for the largest sequence in 64-bit numbers.
const MAX_FILE_MIB: u64 = 256;

/// Reads a `.npy` sequence, or a PNG or JPEG picture.
pub fn read(path: &Path) -> Result<Recording> {
    check_file(path)?;
    let bytes = || fs::read(path).map_err(|error| DataError::io(path, &error));
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match extension.as_str() {
        "npy" => npy::decode(path, &bytes()?).map(Recording::Sequence),
        "png" | "jpg" | "jpeg" => picture::decode(path, &bytes()?).map(Recording::Picture),
        _ => Err(DataError::at(
            path,
            "only .npy, .png, .jpg and .jpeg files can be read",
            "convert it to a .npy array of cycles x phase bins or to a PRPD picture; \
             if it is not a recording, move it out of the folder",
        )),
    }
}

fn check_file(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path).map_err(|error| DataError::io(path, &error))?;
    let refuse = |cause: &str, hint| Err(DataError::at(path, cause, hint));
    if metadata.is_dir() {
        fs::read_dir(path).map_err(|error| DataError::io(path, &error))?;
        return refuse(
            "a folder, where a recording was expected",
            "check that it holds recordings",
        );
    }
    if !metadata.is_file() {
        return refuse("not a regular file", "save the recording to a file first");
    }
    if metadata.len() == 0 {
        return refuse("the file is empty", "export or copy it again");
    }
    if metadata.len() > MAX_FILE_MIB << 20 {
        let cause = format!("the file is larger than {MAX_FILE_MIB} MiB");
        return refuse(&cause, "save one recording a file");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Sequence;

    #[test]
    fn a_written_sequence_is_read_back_whatever_the_extensions_case() {
        let folder = tempfile::tempdir().unwrap();
        let levels = (0..600 * 32).map(|cell| (cell % 251) as u8).collect();
        let sequence = Sequence { cycles: 600, phases: 32, levels };
        let path = folder.path().join("a.NPY");
        write_npy(&path, &sequence).unwrap();
        assert_eq!(read(&path).unwrap(), Recording::Sequence(sequence));
    }

    #[test]
    fn errors_name_the_file_the_cause_and_the_way_out() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("a.csv"), "1,2").unwrap();
        fs::write(path("empty.png"), "").unwrap();
        fs::File::create(path("huge.npy")).unwrap().set_len(257 << 20).unwrap();
        fs::create_dir(path("inner")).unwrap();
        for (name, cause) in [
            ("a.csv", "only .npy"),
            ("empty.png", "is empty"),
            ("huge.npy", "larger than 256 MiB"),
            ("inner", "a folder"),
            ("missing.npy", "check the path"),
        ] {
            let message = read(&path(name)).unwrap_err().to_string();
            assert!(
                [name, cause, "\nhint: "].iter().all(|part| message.contains(part)),
                "{message}"
            );
        }
    }
}
