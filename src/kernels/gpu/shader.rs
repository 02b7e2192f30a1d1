//! The shaders, compiled into the binary.

use super::specialise::{Given, specialise};

/// Files of `shaders/`, in the order in which they use each other's constants.
macro_rules! family {
    ($name:literal: $($common:literal)* ; $($own:literal)*) => {
        Family {
            name: $name,
            text: concat!(
                include_str!("../../../shaders/common/thread.wgsl"),
                $(include_str!(concat!("../../../shaders/common/", $common, ".wgsl")),)*
                $(include_str!(concat!("../../../shaders/", $own, ".wgsl")),)*
            ),
        }
    };
}

/// A family with the load and store options.
macro_rules! layer {
    ($name:literal: $($common:literal)* ; $($own:literal)*) => {
        family!($name: "grid" "activation" "norm" "load" "store" $($common)* ; $($own)*)
    };
}

pub const POINTWISE: Family = layer!("pointwise": "product"; "pointwise");
pub const POINTWISE_WEIGHTS: Family =
    family!("pointwise_weights": "grid" "activation" "norm" "load"; "pointwise_weights");
pub const STAGED: Family =
    layer!("staged": "product"; "staged/main" "staged/product" "staged/weights");
pub const STAGED_MATRICES: Family = layer!("matrices": "product" "subgroups";
    "staged/main" "staged/product" "staged/weights" "staged/matrices");
pub const DEPTHWISE: Family = layer!("depthwise": "window" "tiles" "slide"; "depthwise");
pub const DEPTHWISE_GRADIENTS: Family =
    layer!("depthwise_gradients": "window" "tiles"; "depthwise_gradients");
pub const BLOCK: Family = layer!("block": "product" "team" "window" "slide"; "block");
pub const MAP: Family = layer!("map": "random"; "map");
pub const SUM: Family = family!("sum": "team" "activation" "norm" "load" "pool"; "sum");
pub const EXCITE: Family =
    family!("excite": "team" "activation" "norm" "load" "pool" "product"; "excite");
pub const MERGE: Family = family!("merge": "team" "activation" "norm"; "merge");
pub const MERGE_BY_SUBGROUPS: Family =
    family!("merge_by_subgroups": "team" "activation" "norm" "subgroups"; "merge");
pub const LOSS: Family = family!("loss": "grid"; "loss");
pub const ADAM: Family = family!("adam": "grid"; "adam");
pub const MIX: Family = family!("mix": "grid"; "mix");
pub const AUGMENT: Family = family!("augment": "grid" "random" "pattern"; "augment");
pub const GATHER: Family = family!("gather": "grid"; "gather");
pub const ROOFLINE: Family = family!("roofline": "grid"; "roofline");
pub const TICK: Family = family!("tick": ; "tick");

/// Known by its name.
#[derive(Clone, Copy)]
pub struct Family {
    pub name: &'static str,
    text: &'static str,
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Family {}

impl std::hash::Hash for Family {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl std::fmt::Debug for Family {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.name)
    }
}

/// One compiled form of a kernel. The batch's size is no part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shader {
    pub family: Family,
    pub entry: &'static str,
    pub given: Given,
}

impl Shader {
    pub fn source(&self) -> String {
        let body = specialise(self.family.text, &self.given);
        let needed = [("f16", "enable f16;\n"), ("coop_mat", "enable wgpu_cooperative_matrix;\n")];
        let directives = needed.iter().filter(|(word, _)| body.contains(word));
        directives.map(|&(_, directive)| directive).chain([body.as_str()]).collect()
    }
}
