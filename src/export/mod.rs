//! A trained model as an ONNX file: from the network's input to a diagnosis's probabilities.

mod layers;
mod protocol;

use itertools::iproduct;
use layers::Layers;
use prost::Message;
use protocol::{Attribute, Graph, Model, OperatorSet, Port, Property, signed};

use crate::data::Input;
use crate::diagnose::TrainedModel;
use crate::error::Result;
use crate::train::{Forward, Output};

/// ONNX 1.12's, which runtimes since 2022 read.
const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;
const INPUT: &str = "input";
const OUTPUT: &str = "probabilities";

pub fn onnx(model: &TrainedModel, site: Option<&str>) -> Result<Vec<u8>> {
    let description = &model.description;
    let (classes, shifts) = (description.classes.len(), &description.phase_shifts);
    let width = description.input.phases();
    let height = description.input.cells() / width;
    // A raw sequence enters as floats too, so its network is that of a pattern of its shape.
    let input = Input::Pattern { height, width };
    let Forward { graph, layout, outputs, .. } =
        &Forward::new(description.backbone, input, false, Output::Evidence(description.outputs()));
    let param_buffer = &layout.pack(&*model.weights_of(site)?)?;

    let mut onnx = Graph {
        name: "ssafl".into(),
        input: vec![Port::batch_of(INPUT, &[1, height, width])],
        output: vec![Port::batch_of(OUTPUT, &[classes])],
        ..Graph::default()
    };
    let names = [(graph.ports[0], turned(&mut onnx, shifts, [height, width]))].into();
    let mut layers = Layers { onnx: &mut onnx, graph, param_buffer, names };
    graph.ops.iter().for_each(|op| layers.translate(op));
    let (logits, _) = outputs[0];
    let (padded, logits) = (graph.shape(logits).channels, layers.names[&logits].clone());

    let by_shift = reshape(&mut onnx, &logits, &[shifts.len() as i64, -1, padded as i64]);
    let over_shifts = [Attribute::ints("axes", &[0]), Attribute::int("keepdims", 0)];
    let mean = onnx.add("ReduceMean", &[&by_shift], over_shifts);
    let real = description.outputs();
    let real = onnx.integers(&[real], (0..real as i64).collect());
    let mean = onnx.add("Gather", &[&mean, &real], [Attribute::int("axis", 1)]);
    let temperature = onnx.floats(&[], vec![description.calibration_of(site)?.temperature]);
    let cooled = onnx.add("Div", &[&mean, &temperature], []);
    let by_output = onnx.add("Softmax", &[&cooled], []);
    if !description.pairs.is_empty() {
        let counts_for = (0..classes).chain(description.pairs.iter().map(|&[class, _]| class));
        let ones = iproduct!(counts_for, 0..classes).map(|(own, class)| f32::from(own == class));
        let ones = onnx.floats(&[description.outputs(), classes], ones.collect());
        onnx.add("MatMul", &[&by_output, &ones], []);
    }
    onnx.node.last_mut().expect("the probabilities").output = OUTPUT.into();

    let classes = serde_json::json!(description.classes).to_string();
    let mut metadata_props = vec![Property { key: "classes".into(), value: classes }];
    if let Some(from) = serde_json::json!(description.learned_from).as_str() {
        metadata_props.push(Property { key: "learned_from".into(), value: from.into() });
    }
    let file = Model {
        ir_version: IR_VERSION,
        producer_name: "ssafl".into(),
        graph: onnx,
        opset_import: vec![OperatorSet { version: OPSET }],
        metadata_props,
    };
    Ok(file.encode_to_vec())
}

/// The whole batch once for each shift of the phase.
fn turned(onnx: &mut Graph, shifts: &[usize], [height, width]: [usize; 2]) -> String {
    let columns: Vec<_> =
        iproduct!(shifts, 0..width).map(|(shift, at)| (at + width - shift) % width).collect();
    let columns = onnx.integers(&[shifts.len(), width], signed(&columns));
    let all = onnx.add("Gather", &[INPUT, &columns], [Attribute::int("axis", 3)]);
    let all = onnx.add("Transpose", &[&all], [Attribute::ints("perm", &[3, 0, 1, 2, 4])]);
    reshape(onnx, &all, &[-1, 1, height as i64, width as i64])
}

fn reshape(onnx: &mut Graph, values: &str, shape: &[i64]) -> String {
    let shape = onnx.integers(&[shape.len()], shape.into());
    onnx.add("Reshape", &[values, &shape], [])
}
