//! The paper's server: the sequence of phases, and each phase's global model.

use super::aggregator::Aggregator;
use super::drift::{self, GRADIENT};
use super::phase::Phase;
use super::sites::Sites;
use crate::error::{Error, Result};
use crate::kernels::{Array, Cpu, Executor, Graph, Layout, Op, Program, Values, Weights};
use crate::run::Settings;

/// What a run does next.
pub enum Step {
    /// A phase, from this whole network.
    Train(Phase, Weights),
    /// Nothing: these are the model's tensors.
    Done(Weights),
}

impl Phase {
    pub(crate) fn first(settings: &Settings) -> Self {
        if settings.pretrain.rounds > 0 { Self::Pretrain } else { Self::Downstream }
    }
}

/// Where each tensor lies in a flat array. Eq. 4 treats every value alike, so any order will do.
enum Order {
    /// The learner's, so that updates never leave the device.
    Learners(Layout),
    /// These names and shapes end to end, which saves transposing every update twice.
    ByName(Vec<(String, Vec<usize>)>),
}

impl Order {
    fn pack(&self, weights: &Weights) -> Result<Vec<f32>> {
        let shapes = match self {
            Self::Learners(layout) => return drift::pack(layout, weights),
            Self::ByName(shapes) => shapes,
        };
        let mut flat = Vec::new();
        for (name, shape) in shapes {
            let found = weights.0.get(name).filter(|found| found.shape == *shape);
            let cause = || format!("the stored model has no tensor {name} of shape {shape:?}");
            let missing = || Error::invalid(cause(), "restore the run's folder from a copy");
            flat.extend_from_slice(&found.ok_or_else(missing)?.values);
        }
        flat.resize(flat.len().next_multiple_of(4), 0.0);
        Ok(flat)
    }

    fn unpack(&self, mut flat: &[f32]) -> Weights {
        let shapes = match self {
            Self::Learners(layout) => return drift::unpack(layout, flat),
            Self::ByName(shapes) => shapes,
        };
        let next = |(name, shape): &(String, Vec<usize>)| {
            let values = flat.split_off(..shape.iter().product()).expect("it was packed so").into();
            (name.clone(), Values { shape: shape.clone(), values })
        };
        Weights(shapes.iter().map(next).collect())
    }
}

/// The global model at the start of a phase.
fn first_version(
    settings: &Settings,
    phase: Phase,
    layout: &Layout,
    start: &Weights,
) -> Result<Weights> {
    let mut flat = layout.pack(start)?;
    if phase.corrects_drift(settings) {
        flat.resize(2 * layout.len, 0.0);
    }
    Ok(drift::unpack(layout, &flat))
}

/// The server during one phase.
pub struct Server<'a> {
    executor: &'a dyn Executor,
    settings: &'a Settings,
    pub phase: Phase,
    /// The whole network as the phase received it.
    pub start: Weights,
    pub aggregator: Aggregator,
    /// Of what trains.
    order: Order,
    pub global: Array,
    /// Where an update's weights go before [`Self::accept`].
    pub incoming: Array,
    alpha: Array,
    /// Eq. 4.
    mix: Box<dyn Program>,
}

impl<'a> Server<'a> {
    /// Step 1, on the device that the sites train on. It has no sites yet.
    pub fn beside(sites: &Sites<'a>, start: Weights) -> Result<Self> {
        let order = Order::Learners(sites.learner.layout.clone());
        let trained = first_version(sites.settings, sites.phase, &sites.learner.layout, &start)?;
        Self::new(sites.learner.executor, sites.settings, sites.phase, (order, &trained), start)
    }

    /// The same for updates that arrive from other machines.
    pub fn on_host(
        settings: &'a Settings,
        phase: Phase,
        classes: usize,
        start: Weights,
    ) -> Result<Self> {
        let frozen = phase.schedule(settings).frozen;
        let layout = phase.task(settings, classes).layout(settings.backbone, frozen);
        let trained = first_version(settings, phase, &layout, &start)?;
        let shapes = trained.0.iter().map(|(name, tensor)| (name.clone(), tensor.shape.clone()));
        Self::new(&Cpu, settings, phase, (Order::ByName(shapes.collect()), &trained), start)
    }

    fn new(
        executor: &'a dyn Executor,
        settings: &'a Settings,
        phase: Phase,
        (order, first): (Order, &Weights),
        start: Weights,
    ) -> Result<Self> {
        let global = executor.upload(&order.pack(first)?)?;
        let (incoming, alpha) = (executor.zeros(global.len)?, executor.zeros(1)?);
        let mut graph = Graph::default();
        let op = Op::Mix {
            global: graph.param_buffer(global.len),
            update: graph.param_buffer(global.len),
            alpha: graph.param_buffer(1),
        };
        graph.ops.push(op);
        let mix = executor.compile(&graph, &[&global, &incoming, &alpha], 1)?;
        let aggregator = Aggregator::new(0);
        Ok(Self {
            executor,
            settings,
            phase,
            start,
            aggregator,
            order,
            global,
            incoming,
            alpha,
            mix,
        })
    }

    /// Goes on from where a stopped run was.
    pub fn restore(&mut self, aggregator: Aggregator, global: &Weights) -> Result<()> {
        self.aggregator = aggregator;
        Ok(self.executor.write(&self.global, 0, &self.order.pack(global)?)?)
    }

    /// Puts an update that is not on the device into `incoming`.
    pub fn receive(&self, update: &Weights) -> Result<()> {
        Ok(self.executor.write(&self.incoming, 0, &self.order.pack(update)?)?)
    }

    /// Step 3: mixes in the update that `site` trained from version `base`. Returns α, which is the
    /// aggregator's unless `fixed_alpha` gives one.
    pub fn accept(&mut self, site: usize, base: usize, fixed_alpha: Option<f64>) -> Result<f64> {
        let alpha =
            fixed_alpha.unwrap_or(self.aggregator.accept(self.settings.aggregation, site, base));
        self.executor.write(&self.alpha, 0, &[alpha as f32])?;
        self.mix.run(1)?;
        Ok(alpha)
    }

    /// The global model's current version.
    pub fn weights(&self) -> Result<Weights> {
        Ok(self.order.unpack(&self.executor.read(&self.global)?))
    }

    /// Ends the phase with the global model.
    pub fn end(self) -> Result<Step> {
        let mut trained = self.weights()?;
        trained.0.retain(|name, _| !name.starts_with(GRADIENT));
        self.end_with(trained)
    }

    /// Ends the phase with `trained`, which may be the models of sites that trained alone.
    pub fn end_with(self, trained: Weights) -> Result<Step> {
        let Self { settings, phase, mut start, .. } = self;
        if phase == Phase::Pretrain {
            start.insert_all("", trained);
            return Ok(Step::Train(Phase::Downstream, start));
        }
        let frozen = settings.downstream.frozen.then(|| settings.backbone.parameters());
        let mut model = Layout::new(frozen.unwrap_or_default()).select(&start)?;
        model.insert_all("", trained);
        Ok(Step::Done(model))
    }
}
