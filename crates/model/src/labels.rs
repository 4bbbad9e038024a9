use std::fmt;

use internment::ArcIntern;
use serde::Serialize;

use crate::Symbol;

/// An immutable, interned map of text to text. The replicas of a workload share one.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Labels(ArcIntern<Vec<(Symbol, Symbol)>>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Symbol> {
        let index = self.0.binary_search_by(|(known, _)| known.as_str().cmp(key)).ok()?;
        Some(&self.0[index].1)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value == "true")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&Symbol, &Symbol)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// Both maps together. Where they share a key, `other` wins.
    pub fn merged(&self, other: &Self) -> Self {
        self.0.iter().chain(other.0.iter()).cloned().collect()
    }

    pub fn with(&self, key: impl Into<Symbol>, value: impl Into<Symbol>) -> Self {
        self.0.iter().cloned().chain([(key.into(), value.into())]).collect()
    }

    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.0.iter().filter(|(key, _)| keep(key)).cloned().collect()
    }
}

/// The last value of a repeated key wins.
impl<K: Into<Symbol>, V: Into<Symbol>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<(Symbol, Symbol)> = pairs.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        pairs.reverse();
        pairs.sort_by(|(a, _), (b, _)| a.cmp(b));
        pairs.dedup_by(|(a, _), (b, _)| a == b);
        pairs.shrink_to_fit();
        Self(ArcIntern::new(pairs))
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Labels {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
