//! Writes plans and their shaders, for other compilers to check.

use std::path::Path;

use itertools::Itertools;
use naga::back::{hlsl, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::files;
use crate::kernels::{Plan, Shader};

/// Writes `NAME.json`, which lists the plans' dispatches, and each one's shader as `ID.wgsl`,
/// `ID.spv` and, unless it uses cooperative matrices, `ID.hlsl`.
pub fn dump(folder: &Path, name: &str, plans: &[Plan]) -> Result<()> {
    let (mut dispatches, mut shaders) = (Vec::new(), Vec::new());
    for mut plan in plans.iter().cloned() {
        // Only software Vulkan drivers get 64-bit pairs, and the dump is for the other compilers.
        plan.target.int64 = false;
        for dispatch in plan.dispatches(plan.capacity) {
            let (shader, source) = (&dispatch.shader, dispatch.shader.source()?);
            let id = hex::encode(
                &digest(&SHA256, [&source, shader.entry].join("").as_bytes()).as_ref()[..8],
            );
            let &(op, variant) = plan
                .steps
                .iter()
                .find(|step| step.0 == dispatch.op)
                .expect("a dispatch has its step");
            dispatches.push(json!({
                "id": id,
                "entry": shader.entry,
                "macs": dispatch.cost.multiply_adds,
                "file": shader.file,
                "kernel": plan.graph.kernel(op..op + variant.ops()),
                "shape": plan.graph.shapes_of(op..op + variant.ops()),
                "variant": variant.to_string(),
                "workgroups": dispatch.groups,
            }));
            shaders.push((id, source, dispatch.shader));
        }
    }
    for (id, source, shader) in shaders.iter().unique_by(|it| &it.0) {
        let path = folder.join(id);
        let translated =
            translate(source, shader).map_err(|error| Error::at(&path, error, "report this"))?;
        for (extension, bytes) in translated {
            files::replace(&path.with_extension(extension), &bytes)?;
        }
    }
    let all: Value = json!({ "target": plans.first().map(|it| format!("{:?}", it.target)), "dispatches": dispatches });
    files::replace(&folder.join(format!("{name}.json")), format!("{all:#}\n").as_bytes())
}

type Files = Vec<(&'static str, Vec<u8>)>;

/// As wgpu translates a trusted module.
fn translate(source: &str, shader: &Shader) -> Result<Files, Box<dyn std::error::Error>> {
    let module = naga::front::wgsl::parse_str(source)?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    let entry = Some((naga::ShaderStage::Compute, shader.entry));
    let (module, info) = naga::back::pipeline_constants::process_overrides(
        &module,
        &info,
        entry,
        &Default::default(),
    )?;
    let unchecked = BoundsCheckPolicy::Unchecked;
    let options = spv::Options {
        lang_version: (1, 6),
        flags: spv::WriterFlags::empty(),
        bounds_check_policies: BoundsCheckPolicies {
            index: unchecked,
            buffer: unchecked,
            image_load: unchecked,
            binding_array: unchecked,
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..Default::default()
    };
    let words = spv::write_vec(&module, &info, &options, None)?;
    let mut files = vec![("wgsl", source.into()), ("spv", bytemuck::cast_slice(&words).to_vec())];
    if !source.contains("coop_mat") {
        let options = hlsl::Options {
            shader_model: hlsl::ShaderModel::V6_2,
            zero_initialize_workgroup_memory: false,
            restrict_indexing: false,
            force_loop_bounding: false,
            ..Default::default()
        };
        let mut text = String::new();
        hlsl::Writer::new(&mut text, &options, &Default::default()).write(&module, &info, None)?;
        files.push(("hlsl", text.into()));
    }
    Ok(files)
}
