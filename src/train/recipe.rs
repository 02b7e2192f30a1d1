//! What a step trains, and its graph from the input to the loss.

use super::input::InputPorts;
use crate::data::Input;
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
    /// Whether a classifier's logits can be masked, by [`super::Learner::mask_absent_classes`].
    pub masking: bool,
    /// Whether [`super::State::correction`] is added to each gradient.
    pub corrected: bool,
    pub task: Task,
}

impl Task {
    /// What trains, and so what a site sends.
    pub fn layout(self, backbone: Backbone, frozen: bool) -> Layout {
        let mut parameters = if frozen { Vec::new() } else { backbone.parameters() };
        parameters.extend(Head::Projector(backbone).parameters());
        parameters.extend(match self {
            Self::Pretrain { predictor: false, .. } => Vec::new(),
            Self::Pretrain { .. } => Head::Predictor.parameters(),
            Self::Classify { classes, .. } => Head::Classifier(classes).parameters(),
        });
        Layout::new(parameters)
    }
}

pub struct Ports {
    pub input: InputPorts,
    pub backgrounds: Option<InputPorts>,
    /// Added to the logits.
    pub mask: Option<Tensor>,
    /// Of dropout.
    pub seeds: Option<Tensor>,
    pub targets: Option<Tensor>,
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
    let backgrounds = recipe.layered.then(|| InputPorts::new(graph, recipe.input, true, None));
    let under = backgrounds.map(|ports| ports.augmented);
    let input = InputPorts::new(graph, recipe.input, recipe.augment, under);
    let mut ports = Ports { input, backgrounds, mask: None, seeds: None, targets: None };
    let features = input.features(graph, backbone, if recipe.frozen { frozen } else { online });
    let mut output = Head::Projector(backbone).apply(graph, online, features, None);
    let losses = match recipe.task {
        Task::Classify { classes, dropout: rate } => {
            ports.seeds = (rate > 0.0).then(|| graph.port(Shape::vector(1)));
            let dropout = ports.seeds.map(|seeds| Dropout { rate, seeds });
            ports.mask =
                recipe.masking.then(|| graph.port(Shape::vector(classes.next_multiple_of(4))));
            let logits = Head::Classifier(classes).apply_with_offsets(
                graph,
                online,
                output.into(),
                dropout,
                ports.mask,
            );
            let targets = graph.port(graph.shape(logits));
            ports.targets = Some(targets);
            graph.cross_entropy(logits, classes, targets)
        }
        Task::Pretrain { predictor, normalize } => {
            let target = target.expect("pretraining has a target network");
            // A frozen backbone is the same in both networks, so it runs once.
            let features =
                if recipe.frozen { features } else { input.features(graph, backbone, target) };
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
