//! Draws a simulated recording under each of the paper's augmentations, to `augmentations.png`.
//! It runs the very op that training runs.

use std::error::Error;

use ssafl::data::{Recording, Sequence, plot, simulator};
use ssafl::kernels::{AugmentParams, Cpu, Executor, Graph, Op, Shape};

const FILE: &str = "augmentations.png";

fn main() -> Result<(), Box<dyn Error>> {
    let entries = simulator::balanced(0, 1);
    let void = entries.iter().find(|entry| entry.class.as_deref() == Some("void"));
    let recording = void.ok_or("the simulator has no void")?.source.load()?;
    let Sequence { cycles, phases, levels } =
        recording.sequence().ok_or("no sequence")?.into_owned();

    let mut graph = Graph::default();
    let packed = graph.port(Shape::bytes(levels.len()));
    let (draws, output) = (
        graph.port(Shape::vector(AugmentParams::WORDS)),
        graph.port(Shape::new(cycles, phases, 1)),
    );
    graph.ops.push(Op::AugmentSequence { levels: packed, draws, output });
    let mut program = Cpu.compile(&graph, &[], 1)?;
    program.write(packed, 0, &bytemuck::pod_collect_to_vec(&levels))?;

    let mut rows = Vec::new();
    println!("{FILE} has the PRPD on the left and the PRPS on the right. From the top:");
    for (name, draw) in [
        ("as recorded", AugmentParams::NONE),
        (
            "added and multiplied noise, σ² = 1e-5",
            AugmentParams { noise: 1e-5_f32.sqrt(), ..AugmentParams::NONE },
        ),
        ("amplitudes scaled by 1.2", AugmentParams { scale: 1.2, ..AugmentParams::NONE }),
        (
            "a fifth of the cycles cropped",
            AugmentParams { crop_start: 0.4, crop_share: 0.2, ..AugmentParams::NONE },
        ),
        (
            "the phase turned by 90°",
            AugmentParams { shift: phases as u32 / 4, ..AugmentParams::NONE },
        ),
    ] {
        program.write(draws, 0, bytemuck::cast_slice(&[draw]))?;
        program.run(1)?;
        let levels = program.read(output, 1)?.iter().map(|it| (255.0 * it).round() as u8).collect();
        rows.push(plot::panels(
            name,
            &Recording::Sequence(Sequence { cycles, phases, levels }),
            None,
            None,
        )?);
        println!("  {name}");
    }
    Ok(plot::sheet(&rows).save(FILE)?)
}
