use std::collections::HashMap;
use std::hash::Hash;

/// Numbers distinct values in the order that they are first seen.
pub struct Interner<T> {
    values: Vec<T>,
    ids: HashMap<T, usize>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    pub fn intern(&mut self, value: T) -> usize {
        *self.ids.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }

    pub fn find(&self, value: &T) -> Option<usize> {
        self.ids.get(value).copied()
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }
}
