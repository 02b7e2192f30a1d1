//! The shaders, compiled into the binary, and their imports.

pub mod specialise;

use std::collections::HashSet;

use self::specialise::{Specialisation, specialise};
use crate::kernels::graph::DeviceError;

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../../shaders/", $name)))),*] };
}

/// The name and the text of every file in `shaders/`.
pub const SHADER_FILES: &[(&str, &str)] = files![
    "adam.wgsl" "augment.wgsl" "block.wgsl" "common/activation.wgsl" "common/grid.wgsl"
    "common/load.wgsl" "common/matmul.wgsl" "common/norm.wgsl" "common/pattern.wgsl"
    "common/pairs.wgsl"
    "common/pool.wgsl" "common/random.wgsl" "common/reduce.wgsl" "common/slide.wgsl"
    "common/store.wgsl" "common/subgroups.wgsl" "common/thread.wgsl" "common/tiles.wgsl"
    "common/window.wgsl" "control_variates.wgsl" "copy.wgsl" "depthwise.wgsl"
    "depthwise_gradients.wgsl" "excite.wgsl" "frozen/gradients.wgsl" "frozen/norms.wgsl"
    "gather.wgsl" "map.wgsl" "merge.wgsl" "merge_by_subgroups.wgsl" "mix.wgsl" "pointwise.wgsl"
    "pointwise_weights.wgsl" "roofline.wgsl" "rowwise.wgsl" "sum.wgsl" "tick.wgsl"
    "tiled/main.wgsl" "tiled/matmul.wgsl" "tiled/matrices.wgsl" "tiled/options.wgsl"
    "tiled/weights.wgsl"
];

/// One compiled form of a kernel. The batch's size is no part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shader {
    /// In `shaders/`.
    pub file: &'static str,
    pub entry: &'static str,
    pub given: Specialisation,
}

impl Shader {
    /// The WGSL that a device gets.
    pub fn source(&self) -> Result<String, DeviceError> {
        let body = specialise(&linked(self.file, &mut HashSet::new()), &self.given)
            .map_err(|cause| DeviceError::Refused(format!("{}: {cause}", self.file)))?;
        let needed = [("f16", "enable f16;\n"), ("coop_mat", "enable wgpu_cooperative_matrix;\n")];
        let directives = needed.iter().filter(|(word, _)| body.contains(word));
        Ok(directives.map(|&(_, directive)| directive).chain([body.as_str()]).collect())
    }
}

/// A file's text, after that of each file which a line `// import NAME` names and is not `seen`.
fn linked(file: &'static str, seen: &mut HashSet<&str>) -> String {
    if !seen.insert(file) {
        return String::new();
    }
    let (_, text) = SHADER_FILES.iter().find(|it| it.0 == file).expect("every shader is listed");
    let imports = text.lines().filter_map(|line| line.strip_prefix("// import "));
    imports.map(|import| linked(import, seen)).collect::<String>() + text
}
