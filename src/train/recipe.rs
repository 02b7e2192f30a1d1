//! What a step trains, and its graph from the input to the loss.

use super::input::Input;
use crate::kernels::{Backbone, Dropout, Graph, Head, Layout, Scope, Shape, Tensor};

#[derive(Clone, Copy, Debug)]
pub enum Task {
    /// Eq. 2: each view's online output against the target's output for the other view.
    Pretrain { predictor: bool, normalize: bool },
    /// Eq. 5.
    Classify { classes: usize, dropout: f32 },
}

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub backbone: Backbone,
    pub frozen: bool,
    pub input: Input,
    pub augment: bool,
    /// Whether augmented patterns are laid over backgrounds.
    pub layered: bool,
    /// Whether a classifier's logits get the offsets of [`super::Learner::spare`].
    pub offsets: bool,
    pub task: Task,
}

impl Recipe {
    /// What trains, and so what a site sends.
    pub fn layout(&self) -> Layout {
        let mut parameters = if self.frozen { Vec::new() } else { self.backbone.parameters() };
        parameters.extend(Head::Projector(self.backbone).parameters());
        match self.task {
            Task::Pretrain { predictor: false, .. } => {}
            Task::Pretrain { .. } => parameters.extend(Head::Predictor.parameters()),
            Task::Classify { classes, .. } => {
                parameters.extend(Head::Classifier(classes).parameters())
            }
        }
        Layout::new(parameters)
    }
}

pub struct Ports {
    pub samples: Tensor,
    pub draws: Option<Tensor>,
    /// With their draws.
    pub backgrounds: Option<(Tensor, Tensor)>,
    pub offsets: Option<Tensor>,
    pub seeds: Option<Tensor>,
    /// With the length of a row.
    pub targets: Option<(Tensor, usize)>,
}

/// From the input to each sample's loss.
pub fn forward(
    graph: &mut Graph,
    recipe: Recipe,
    online: Scope,
    frozen: Scope,
    target: Option<Scope>,
) -> (Ports, Tensor) {
    let Recipe { backbone, .. } = recipe;
    let entrance = match recipe.layered {
        true => recipe.input.enter_layered(graph),
        false => recipe.input.enter(graph, recipe.augment),
    };
    let mut ports = Ports {
        samples: entrance.samples,
        draws: entrance.draws,
        backgrounds: entrance.backgrounds,
        offsets: None,
        seeds: None,
        targets: None,
    };
    let features = entrance.features(graph, backbone, if recipe.frozen { frozen } else { online });
    let mut output = Head::Projector(backbone).apply(graph, online, features, None);
    let losses = match recipe.task {
        Task::Classify { classes, dropout: rate } => {
            ports.seeds = (rate > 0.0).then(|| graph.port(Shape::vector(1)));
            let dropout = ports.seeds.map(|seeds| Dropout { rate, seeds });
            ports.offsets =
                recipe.offsets.then(|| graph.port(Shape::vector(classes.next_multiple_of(4))));
            let logits = Head::Classifier(classes).apply_with_offsets(
                graph,
                online,
                output.into(),
                dropout,
                ports.offsets,
            );
            let targets = graph.port(graph.shape(logits));
            ports.targets = Some((targets, graph.shape(targets).words()));
            graph.cross_entropy(logits, classes, targets)
        }
        Task::Pretrain { predictor, normalize } => {
            let target = target.expect("pretraining has a target network");
            // A frozen backbone is the same in both networks, so it runs once.
            let features =
                if recipe.frozen { features } else { entrance.features(graph, backbone, target) };
            let mut aim = Head::Projector(backbone).apply(graph, target, features, None);
            if predictor {
                output = Head::Predictor.apply(graph, online, output.into(), None);
            }
            if normalize {
                (output, aim) = (graph.normalize(output), graph.normalize(aim));
            }
            graph.crossed_mse(output, aim)
        }
    };
    (ports, losses)
}
