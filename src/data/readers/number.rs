//! How a binary file stores one value.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    class: Class,
    pub size: usize,
    big_endian: bool,
}

impl Number {
    pub const BYTE: Self = Self { class: Class::Unsigned, size: 1, big_endian: false };
    /// An `f64` in memory.
    pub const NATIVE: Self =
        Self { class: Class::Float, size: 8, big_endian: cfg!(target_endian = "big") };

    pub fn new(class: Class, size: usize, big_endian: bool) -> Option<Self> {
        let known = matches!(size, 2 | 4 | 8) || (size == 1 && class != Class::Float);
        known.then_some(Self { class, size, big_endian: big_endian && size > 1 })
    }

    /// Fills `values` from every `stride`th value of `bytes`.
    pub fn decode(self, bytes: &[u8], stride: usize, values: &mut [f64]) {
        macro_rules! each {
            ($type:ty, $widen:expr) => {
                for (value, bytes) in values.iter_mut().zip(bytes.chunks(stride * self.size)) {
                    let bytes = *bytes.first_chunk().expect("the data holds whole values");
                    let order = [<$type>::from_le_bytes(bytes), <$type>::from_be_bytes(bytes)];
                    *value = $widen(order[usize::from(self.big_endian)]);
                }
            };
        }
        match (self.class, self.size) {
            (Class::Unsigned, 1) => each!(u8, f64::from),
            (Class::Unsigned, 2) => each!(u16, f64::from),
            (Class::Unsigned, 4) => each!(u32, f64::from),
            (Class::Unsigned, _) => each!(u64, |value| value as f64),
            (Class::Signed, 1) => each!(i8, f64::from),
            (Class::Signed, 2) => each!(i16, f64::from),
            (Class::Signed, 4) => each!(i32, f64::from),
            (Class::Signed, _) => each!(i64, |value| value as f64),
            (Class::Float, 2) => each!(half::f16, f64::from),
            (Class::Float, 4) => each!(f32, f64::from),
            (Class::Float, _) => each!(f64, f64::from),
        }
    }
}
