//! Named tensors on the host, in PyTorch's layout.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights(pub BTreeMap<String, Values>);

impl Weights {
    /// Adds `other`'s tensors with `prefix` before their names, replacing any of the same name.
    pub fn insert_all(&mut self, prefix: &str, other: Self) {
        self.0
            .extend(other.0.into_iter().map(|(name, values)| (format!("{prefix}{name}"), values)));
    }

    /// The tensors whose names start with `prefix`, without it.
    pub fn under(&self, prefix: &str) -> Self {
        let stripped = |(name, values): (&String, &Values)| {
            name.strip_prefix(prefix).map(|name| (name.to_owned(), values.clone()))
        };
        Self(self.0.iter().filter_map(stripped).collect())
    }

    /// The name of a tensor that holds NaN or infinity.
    pub fn first_not_finite(&self) -> Option<&str> {
        // Without an early exit, the compiler checks many values at a time.
        let bad =
            |tensor: &Values| tensor.values.iter().fold(false, |bad, it| bad | !it.is_finite());
        self.0.iter().find(|(_, values)| bad(values)).map(|(name, _)| name.as_str())
    }
}
