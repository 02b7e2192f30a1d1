//! An update on the wire: a safetensors file of how a round changed what trains.

use std::collections::HashMap;

use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::protocol::{Id, Ticket};
use crate::federation::{Change, GRADIENT, is_statistic};
use crate::kernels::Weights;
use crate::vectors::dot;

const METADATA_KEY: &str = "ssafl-update";
/// With betas of 0.9 and 0.999, no gradient makes Adam move a weight by more than 7.3 learning
/// rates in a step, and rounding can double that.
const LONGEST_STEP: f64 = 16.0;
/// The norm of a round's change over that of what it changes: the weights, the running statistics.
const LARGEST_CHANGE: [f64; 2] = [4.0, 200.0];

/// Honest gradients stay far below this, and its square is far from overflow.
const LARGEST_GRADIENT: f32 = 1e3;

/// What an update says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The run that it belongs to.
    pub run: Id,
    /// The ticket that it was trained with.
    #[serde(flatten)]
    pub ticket: Ticket,
    /// The run's classes.
    pub classes: Vec<String>,
    /// The optimiser's steps in the round.
    pub steps: u64,
    /// Their mean loss.
    pub loss: f32,
    /// Whether the site left out labels that the other sites contradict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outvoted: bool,
}

/// The file of an update. Differences are f16, except for running statistics and where f16 would
/// overflow.
pub fn encode(header: &Header, base: &Weights, trained: &Weights) -> Vec<u8> {
    let mut tensors = Vec::new();
    for ((name, new), old) in trained.0.iter().zip(base.0.values()) {
        let (kind, bytes) = match Change::new(name, &old.values, &new.values) {
            Change::F32(values) => (Dtype::F32, bytemuck::cast_slice(&values).to_vec()),
            Change::F16(halves) => {
                (Dtype::F16, bytemuck::cast_slice(halves.reinterpret_cast()).to_vec())
            }
        };
        tensors.push((name, kind, &new.shape, bytes));
    }
    let views = tensors.iter().map(|(name, kind, shape, bytes)| {
        (name, TensorView::new(*kind, shape.to_vec(), bytes).expect("values fill their shape"))
    });
    let metadata = HashMap::from([(METADATA_KEY.into(), serde_json::json!(header).to_string())]);
    safetensors::serialize(views, Some(metadata)).expect("the tensors are well formed")
}

/// An update as it arrived. Nothing in it is trusted; errors are the causes for refusing it.
pub(crate) struct Difference<'a> {
    pub header: Header,
    tensors: SafeTensors<'a>,
}

impl<'a> Difference<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let foreign = |_| "it is not a safetensors file".to_owned();
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(foreign)?;
        let header = metadata.metadata().as_ref().and_then(|map| map.get(METADATA_KEY));
        let header = header.and_then(|text| serde_json::from_str::<Header>(text).ok());
        Ok(Self {
            header: header
                .filter(|header| header.loss.is_finite())
                .ok_or("its header is malformed, or its loss is NaN or infinite")?,
            tensors: SafeTensors::deserialize(bytes).map_err(foreign)?,
        })
    }

    /// Turns `base` into the site's weights, if training at `learning_rate` can have led to them.
    pub fn add_to(&self, mut base: Weights, learning_rate: f64) -> Result<Weights, String> {
        if self.tensors.len() != base.0.len() {
            let (found, wanted) = (self.tensors.len(), base.0.len());
            return Err(format!("it has {found} tensors, and the model trains {wanted}"));
        }
        let steps = self.header.steps;
        let reach =
            LONGEST_STEP * learning_rate * steps as f64 + f16::MIN_POSITIVE_SUBNORMAL.to_f64();
        let mut squares = [(0.0, 0.0); 2];
        for (name, tensor) in &mut base.0 {
            let change = self.change(name, &tensor.shape)?;
            // The bits of floats without a sign sort as their sizes do, with NaN above infinity.
            let largest = change.iter().map(|value| value.abs().to_bits()).max();
            let largest = f32::from_bits(largest.unwrap_or(0));
            if !largest.is_finite() {
                return Err(format!("{name} holds NaN or infinity"));
            }
            let is_gradient = name.starts_with(GRADIENT);
            if is_gradient && largest > LARGEST_GRADIENT {
                return Err(format!("it is too large: {name} moves by {largest:.1e}"));
            }
            if !is_statistic(name) && !is_gradient && f64::from(largest) > reach {
                return Err(format!(
                    "it is too large: {name} moves by {largest:.1e}, and {steps} steps can move it \
                     by {reach:.1e} at most"
                ));
            }
            if !is_gradient {
                let (of_change, of_base) = &mut squares[usize::from(is_statistic(name))];
                *of_change += f64::from(dot(&change, &change));
                *of_base += f64::from(dot(&tensor.values, &tensor.values));
            }
            tensor.values.iter_mut().zip(change).for_each(|(value, change)| *value += change);
            if name.ends_with("running_var") && tensor.values.iter().any(|&value| value < 0.0) {
                return Err(format!("it makes the variance {name} negative"));
            }
        }
        for (((change, base), limit), what) in
            squares.into_iter().zip(LARGEST_CHANGE).zip(["weights", "running statistics"])
        {
            if change.is_infinite() || change > limit * limit * base {
                let times = (change / base).sqrt();
                return Err(format!(
                    "it is too large: it changes the {what} by {times:.0} times their size"
                ));
            }
        }
        Ok(base)
    }

    fn change(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        let view = (self.tensors.tensor(name).ok().filter(|view| view.shape() == shape))
            .ok_or_else(|| format!("it has no tensor {name} of shape {shape:?}"))?;
        match view.dtype() {
            Dtype::F32 => Ok(bytemuck::pod_collect_to_vec(view.data())),
            Dtype::F16 => {
                let bits: Vec<u16> = bytemuck::pod_collect_to_vec(view.data());
                Ok(bits.reinterpret_cast::<f16>().to_f32_vec())
            }
            other => Err(format!("{name} is {other:?}, neither F16 nor F32")),
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::federation::Phase;
    use crate::kernels::Values;

    fn network(weights: [f32; 2], variances: [f32; 2]) -> Weights {
        let tensor = |values: [f32; 2]| Values { shape: vec![2], values: values.into() };
        Weights(
            [("a.weight".into(), tensor(weights)), ("a.running_var".into(), tensor(variances))]
                .into(),
        )
    }

    fn sent(trained: &Weights, steps: u64) -> Result<Weights, String> {
        let ticket = Ticket { id: Id::random(), phase: Phase::Downstream, base: 0 };
        let header = Header {
            run: Id::random(),
            ticket,
            classes: Vec::new(),
            steps,
            loss: 1.0,
            outvoted: false,
        };
        let base = network([1.0, -3.0], [1.0, 1.0]);
        Difference::parse(&encode(&header, &base, trained))?.add_to(base, 1e-3)
    }

    #[test]
    fn small_steps_and_small_variances_survive() {
        let found = sent(&network([1.000_01, -3.01], [1e-4, 0.0]), 10).unwrap();
        assert_relative_eq!(found.0["a.weight"].values[0], 1.000_01, epsilon = 2e-7);
        assert_relative_eq!(found.0["a.weight"].values[1], -3.01, epsilon = 1e-5);
        assert_relative_eq!(found.0["a.running_var"].values[..], [1e-4, 0.0][..], epsilon = 1e-7);
    }

    #[test]
    fn what_training_cannot_have_done_is_refused() {
        for (trained, steps, cause) in [
            (network([2.0, -3.0], [1.0; 2]), 10, "10 steps can move it"),
            (network([1e3, -3e3], [1.0; 2]), u64::MAX, "the weights by 999 times"),
            (network([3e38, -3.0], [1.0; 2]), u64::MAX, "too large"),
            (network([1.0, -3.0], [1e3; 2]), 10, "running statistics by 999 times"),
            (network([1.0, -3.0], [-0.1, 1.0]), 10, "negative"),
            (network([1.0, f32::NAN], [1.0; 2]), 10, "NaN"),
        ] {
            let found = sent(&trained, steps).unwrap_err();
            assert!(found.contains(cause), "{found}");
        }
    }
}
