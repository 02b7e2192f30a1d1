//! The memory planner that both executors share.

use std::collections::HashMap;
use std::hash::Hash;

/// Buffers, shared between values that are never alive together.
#[derive(Clone, Debug)]
pub struct MemoryPlan<K> {
    pub sizes: Vec<usize>,
    /// Which buffer holds each value.
    pub assigned: HashMap<K, usize>,
}

impl<K: Copy + Eq + Hash> MemoryPlan<K> {
    /// A value lives from the first of the `steps` that uses it to the last, or always if `kept`.
    pub fn new(kept: &[K], steps: &[Vec<K>], size_of: impl Fn(K) -> usize) -> Self {
        let mut memory_plan = Self { sizes: Vec::new(), assigned: HashMap::new() };
        let mut free = Vec::new();
        kept.iter().for_each(|&value| memory_plan.assign(value, size_of(value), &mut free));
        let uses = steps
            .iter()
            .enumerate()
            .flat_map(|(step, values)| values.iter().map(move |&value| (value, step)));
        let last_use: HashMap<_, _> =
            uses.chain(kept.iter().map(|&value| (value, usize::MAX))).collect();
        for (step, values) in steps.iter().enumerate() {
            values.iter().for_each(|&value| memory_plan.assign(value, size_of(value), &mut free));
            for value in values {
                if last_use[value] == step && !free.contains(&memory_plan.assigned[value]) {
                    free.push(memory_plan.assigned[value]);
                }
            }
        }
        memory_plan
    }

    pub fn total(&self) -> usize {
        self.sizes.iter().sum()
    }

    /// Takes the free buffer nearest in size, and grows it if it must.
    fn assign(&mut self, value: K, size: usize, free: &mut Vec<usize>) {
        if self.assigned.contains_key(&value) {
            return;
        }
        let nearest = (0..free.len())
            .filter(|&at| self.sizes[free[at]] <= 4 * size)
            .min_by_key(|&at| self.sizes[free[at]].abs_diff(size));
        let buffer = nearest.map(|at| free.swap_remove(at)).unwrap_or_else(|| {
            self.sizes.push(0);
            self.sizes.len() - 1
        });
        self.sizes[buffer] = self.sizes[buffer].max(size);
        self.assigned.insert(value, buffer);
    }
}
