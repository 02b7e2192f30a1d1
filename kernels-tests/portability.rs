//! Every kind of shader, translated for each back end and searched for what lavapipe forgives.
//! This proves that they translate, not that they compile or run there.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Block, Expression, Function, Handle, Module, Statement, TypeInner};
use ssafl::kernels::{Case, Choices, KernelFamily, Matrices, Plan, Precision, Target, kinds};
use ssafl::wgpu::Limits;

struct Parsed {
    name: String,
    source: String,
    params: Vec<&'static str>,
    module: Module,
}

static SHADERS: LazyLock<Vec<Parsed>> = LazyLock::new(|| {
    let [software, plain] =
        [KernelFamily::Software, KernelFamily::Gpu].map(|it| Target::plain(it, &Limits::default()));
    let rich = Target {
        subgroups: true,
        workgroup_memory: 32 << 10,
        workgroup: 1024,
        bindings: 16,
        ..plain
    };
    let matrices = Some(Matrices { side: 16, subgroup: 32 });
    let halves = Target { precision: Precision::F16, matrices, ..rich };
    let (table, mut plans) = (Case::table(), Vec::new());
    for target in [software, plain] {
        let whole = |case: &Case| Plan::new(&case.graph, case.capacity(), target, &Choices::new());
        plans.extend(table.iter().chain(&Case::long_sums()).map(whole));
    }
    for target in [rich, halves] {
        let alone = kinds(&target, &table).into_iter();
        plans.extend(alone.map(|(step, variant)| step.plan(&target, &step.outline(), variant)));
    }
    let mut seen = HashSet::new();
    let dispatches =
        plans.into_iter().map(Result::unwrap).flat_map(|plan| plan.dispatches(plan.capacity));
    // Sizes change only literals.
    let new = dispatches.filter(|it| {
        let given = &it.shader.given;
        seen.insert((
            it.shader.file,
            it.shader.entry,
            given.constants.clone(),
            given.aliases.clone(),
        ))
    });
    new.map(|dispatch| Parsed {
        name: format!("{:?}", dispatch.shader),
        source: dispatch.shader.source().unwrap(),
        params: dispatch.params.iter().map(|param| param.0).collect(),
        module: naga::front::wgsl::parse_str(&dispatch.shader.source().unwrap()).unwrap(),
    })
    .collect()
});

fn validate(shader: &Parsed, capabilities: Capabilities) -> ModuleInfo {
    let checked = Validator::new(ValidationFlags::all(), capabilities).validate(&shader.module);
    checked.unwrap_or_else(|error| panic!("{}: {error:?}", shader.name))
}

/// Cooperative matrices are offered on Vulkan alone.
fn everywhere() -> impl Iterator<Item = &'static Parsed> {
    SHADERS.iter().filter(|shader| !shader.name.contains("matrices.wgsl"))
}

#[test]
fn shaders_translate_to_spirv() {
    for shader in SHADERS.iter() {
        let info = validate(shader, spv::supported_capabilities());
        let options = spv::Options { lang_version: (1, 3), ..Default::default() };
        spv::write_vec(&shader.module, &info, &options, None).expect(&shader.name);
    }
    assert!(SHADERS.len() > everywhere().count());
}

#[test]
fn shaders_translate_to_metal() {
    for shader in everywhere() {
        let info = validate(shader, msl::supported_capabilities());
        let options = msl::Options { lang_version: (2, 3), ..Default::default() };
        let (_, written) = msl::write_string(&shader.module, &info, &options, &Default::default())
            .expect(&shader.name);
        assert!(written.entry_point_names.iter().all(Result::is_ok), "{}", shader.name);
    }
}

#[test]
fn shaders_translate_to_hlsl() {
    for shader in everywhere() {
        // FXC, which a plain Windows has, offers neither f16 nor subgroups.
        let needs_dxc = shader.source.contains("f16") || shader.name.contains("by_subgroups");
        let (shader_model, capabilities) = if needs_dxc {
            (hlsl::ShaderModel::V6_2, hlsl::supported_capabilities())
        } else {
            (hlsl::ShaderModel::V5_1, Capabilities::empty())
        };
        let (info, options) =
            (validate(shader, capabilities), hlsl::Options { shader_model, ..Default::default() });
        let (mut text, pipeline) = (String::new(), Default::default());
        let written =
            hlsl::Writer::new(&mut text, &options, &pipeline).write(&shader.module, &info, None);
        assert!(
            written.expect(&shader.name).entry_point_names.iter().all(Result::is_ok),
            "{}",
            shader.name
        );
        // naga writes a helper for each handle of a type, and FXC and DXC refuse a second one.
        let functions = text
            .lines()
            .filter(|line| !line.starts_with(' ') && line.contains('(') && !line.starts_with('['));
        assert_eq!(functions.duplicates().next(), None, "{}", shader.name);
    }
}

/// Rust has no structs for them: it sets each by its path.
#[test]
fn every_parameter_that_rust_sets_is_a_word_of_the_shaders_struct() {
    for Parsed { name, params, module, .. } in SHADERS.iter() {
        let (_, uniform) =
            module.global_variables.iter().find(|it| it.1.name.as_deref() == Some("p")).unwrap();
        assert!(module.types[uniform.ty].inner.size(module.to_ctx()) <= 256, "{name}");
        for path in params {
            let leaf =
                path.split('.').try_fold(uniform.ty, |ty, part| match &module.types[ty].inner {
                    TypeInner::Struct { members, .. } => members
                        .iter()
                        .find(|member| member.name.as_deref() == Some(part))
                        .map(|it| it.ty),
                    _ => None,
                });
            let is_word =
                |ty| matches!(module.types[ty].inner, TypeInner::Scalar(it) if it.width == 4);
            assert!(leaf.is_some_and(is_word), "{name}: {path}");
        }
    }
}

fn statements<'a>(block: &'a Block) -> Vec<&'a Statement> {
    let with_inner = |statement: &'a Statement| match statement {
        Statement::Block(inner) => statements(inner),
        Statement::If { accept: a, reject: b, .. }
        | Statement::Loop { body: a, continuing: b, .. } => {
            [vec![statement], statements(a), statements(b)].concat()
        }
        _ => vec![statement],
    };
    block.iter().flat_map(with_inner).collect()
}

fn functions(module: &Module) -> impl Iterator<Item = &Function> {
    module.functions.iter().map(|it| it.1).chain(module.entry_points.iter().map(|it| &it.function))
}

/// Threads that write different components race on Metal and Direct3D, and FXC refuses a component
/// that is chosen at run time.
#[test]
fn no_shader_stores_to_a_component_of_a_vector() {
    for shader @ Parsed { name, module, .. } in SHADERS.iter() {
        let info = validate(shader, Capabilities::all());
        let entries = (0..module.entry_points.len()).map(|at| info.get_entry_point(at));
        let infos = module.functions.iter().map(|(handle, _)| &info[handle]).chain(entries);
        for (function, info) in functions(module).zip(infos) {
            for statement in statements(&function.body) {
                let &Statement::Store { pointer, .. } = statement else { continue };
                let to = info[pointer].ty.inner_with(&module.types);
                assert!(!matches!(to, TypeInner::ValuePointer { .. }), "{name}");
            }
        }
    }
}

fn waits(module: &Module, statement: &Statement) -> bool {
    match *statement {
        Statement::ControlBarrier(_) => true,
        Statement::Call { function, .. } => {
            statements(&module.functions[function].body).iter().any(|inner| waits(module, inner))
        }
        _ => false,
    }
}

/// Conditions on nothing but the workgroup's index and the parameters.
const SAME_IN_A_WORKGROUP: [&str; 4] = [
    "group >= p.groups",
    "group < p.stats_groups",
    "sample >= p.samples",
    "(group + 1) * p.weight_groups > earlier * p.groups",
];

/// naga lets a thread leave before a barrier, which hangs or races on a GPU. Only a whole
/// workgroup may.
#[test]
fn no_thread_returns_before_a_barrier() {
    for Parsed { name, source, module, .. } in SHADERS.iter() {
        let whole_workgroup = |condition: &str| match condition {
            "outside(group_id, local_id)" => source.contains("const MERGED = true;"),
            _ => SAME_IN_A_WORKGROUP.contains(&condition),
        };
        for function in functions(module) {
            let all = statements(&function.body);
            let barrier = all.iter().rposition(|statement| waits(module, statement)).unwrap_or(0);
            for statement in &all[..barrier] {
                let Statement::If { condition, accept, reject } = statement else { continue };
                let exits = |it: &Statement| matches!(it, Statement::Return { .. });
                if accept.iter().chain(reject).any(exits) {
                    let condition =
                        &source[function.expressions.get_span(*condition).to_range().unwrap()];
                    assert!(whole_workgroup(condition), "{name}: {condition}");
                }
            }
        }
    }
}

/// Metal's fast math breaks these, and `pow` of a negative base is NaN everywhere.
#[test]
fn no_shader_uses_tanh_or_pow_or_compares_a_value_with_itself() {
    use naga::MathFunction::{Pow, Tanh};
    let is_trap = |(_, expression): (Handle<Expression>, &Expression)| match *expression {
        Expression::Math { fun: Tanh | Pow, .. } => true,
        Expression::Binary { op: naga::BinaryOperator::NotEqual, left, right } => left == right,
        _ => false,
    };
    for Parsed { name, module, .. } in SHADERS.iter() {
        assert!(
            !functions(module).any(|function| function.expressions.iter().any(is_trap)),
            "{name}"
        );
    }
}

/// Tint takes a struct of built-ins as different in every thread, and then refuses the barriers.
/// On Direct3D 12, `num_workgroups` is wrong outside the entry function.
#[test]
fn entry_points_take_plain_built_ins_and_not_the_number_of_workgroups() {
    for Parsed { name, module, .. } in SHADERS.iter() {
        for argument in module.entry_points.iter().flat_map(|entry| &entry.function.arguments) {
            let plain = matches!(argument.binding, Some(naga::Binding::BuiltIn(it)) if it != naga::BuiltIn::NumWorkGroups);
            assert!(plain, "{name}");
        }
    }
}
