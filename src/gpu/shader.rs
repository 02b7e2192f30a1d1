//! The shaders, compiled into the binary.

use super::specialise::{Constants, specialise};

/// A file of `shaders/`, after the files of `shaders/common/` that it uses.
macro_rules! family {
    ($name:literal $(, $common:literal)*) => {
        Family {
            name: $name,
            text: concat!(
                include_str!("../../shaders/common/thread.wgsl"),
                $(include_str!(concat!("../../shaders/common/", $common, ".wgsl")),)*
                include_str!(concat!("../../shaders/", $name, ".wgsl")),
            ),
        }
    };
}

pub const POINTWISE: Family = family!("pointwise", "grid", "activation", "norm", "load", "store");
pub const POINTWISE_WEIGHTS: Family =
    family!("pointwise_weights", "grid", "activation", "norm", "load");
pub const DEPTHWISE: Family =
    family!("depthwise", "grid", "activation", "norm", "load", "store", "window");
pub const DEPTHWISE_GRADIENTS: Family =
    family!("depthwise_gradients", "grid", "activation", "norm", "load", "store", "window");
pub const MAP: Family = family!("map", "grid", "activation", "norm", "load", "store", "random");
pub const SUM: Family = family!("sum", "team", "activation", "norm", "load");
pub const BATCH_NORM: Family = family!("batch_norm", "team", "activation", "norm");
pub const LOSS: Family = family!("loss", "grid");
pub const ADAM: Family = family!("adam", "grid");
pub const MIX: Family = family!("mix", "grid");
pub const AUGMENT: Family = family!("augment", "grid", "random", "pattern");
pub const ENCODE: Family = family!("encode", "grid", "pattern");
pub const TICK: Family = family!("tick");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Family {
    pub name: &'static str,
    text: &'static str,
}

/// One compiled form of a kernel. Shapes are no part of it, so layers and batch sizes share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shader {
    pub family: Family,
    pub entry: &'static str,
    pub constants: Constants,
}

impl Shader {
    pub fn source(&self) -> String {
        specialise(self.family.text, &self.constants)
    }
}
