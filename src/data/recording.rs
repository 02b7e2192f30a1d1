//! A measurement in memory, whatever file it came from.

use sha2::{Digest, Sha256};

use super::Picture;

/// The peak amplitude for each power cycle and phase bin (PRPS; the paper's X).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence {
    pub cycles: usize,
    pub phases: usize,
    /// `cycles * phases` amplitudes, cycle by cycle. 0 means no pulse.
    pub levels: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recording {
    Sequence(Sequence),
    Picture(Picture),
}

impl Recording {
    /// A hash of the decoded content, so that copies match whatever their name or encoding.
    /// It is the same on every machine.
    pub fn fingerprint(&self) -> u64 {
        let (kind, row, cells) = match self {
            Self::Sequence(sequence) => ("sequence", sequence.phases, &sequence.levels[..]),
            Self::Picture(picture) => ("picture", picture.width(), picture.ink()),
        };
        let digest = Sha256::new()
            .chain_update(kind)
            .chain_update((row as u64).to_le_bytes())
            .chain_update(cells)
            .finalize();
        u64::from_be_bytes(std::array::from_fn(|byte| digest[byte]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingerprints_follow_shape_and_content() {
        let of = |cycles, phases, levels: [u8; 6]| {
            Recording::Sequence(Sequence { cycles, phases, levels: levels.into() }).fingerprint()
        };
        let original = of(3, 2, [1, 2, 3, 4, 5, 6]);
        assert_eq!(original, of(3, 2, [1, 2, 3, 4, 5, 6]));
        assert_ne!(original, of(2, 3, [1, 2, 3, 4, 5, 6]));
        assert_ne!(original, of(3, 2, [1, 2, 3, 4, 5, 7]));
    }
}
