use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{Catalog, Offering, Symbol};

/// For some labels, the fewest distinct values that a launch must be able to choose from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct MinValues(BTreeMap<Symbol, usize>);

/// A label of which some offerings have too few values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("minValues asks for {wanted} values of {key}, and the offerings that would do have {found}")]
pub struct Shortfall {
    pub key: Symbol,
    pub wanted: usize,
    pub found: usize,
}

impl MinValues {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Symbol, usize)> {
        self.0.iter().map(|(key, least)| (key, *least))
    }

    pub fn shortfall<'a>(
        &self,
        catalog: &'a Catalog,
        offerings: impl IntoIterator<Item = &'a Offering>,
    ) -> Option<Shortfall> {
        let short = Count::new(self, catalog, offerings).labels.into_iter().find(|(_, least, all)| all.len() < *least);
        short.map(|(key, wanted, values)| Shortfall { key: key.clone(), wanted, found: values.len() })
    }

    /// As much of each minimum as the offerings meet.
    pub fn lowered_to<'a>(&self, catalog: &'a Catalog, offerings: impl IntoIterator<Item = &'a Offering>) -> Self {
        Count::new(self, catalog, offerings).labels.into_iter().map(|(key, _, all)| (key.clone(), all.len())).collect()
    }

    /// The instance types, by index, of each offering that brings a value which is still wanted. If all the offerings
    /// meet the minimums, so do those of these types.
    pub fn spanning<'a>(&self, catalog: &'a Catalog, offerings: impl IntoIterator<Item = &'a Offering>) -> Vec<usize> {
        Count::new(self, catalog, offerings).types
    }
}

/// The largest minimum of a repeated key holds. A minimum of zero is none.
impl<K: Into<Symbol>> FromIterator<(K, usize)> for MinValues {
    fn from_iter<I: IntoIterator<Item = (K, usize)>>(pairs: I) -> Self {
        let mut all = BTreeMap::new();
        for (key, least) in pairs.into_iter().filter(|(_, least)| *least > 0) {
            let known = all.entry(key.into()).or_default();
            *known = least.max(*known);
        }
        Self(all)
    }
}

/// The values found for each label, up to its minimum.
struct Count<'a, 'b> {
    labels: Vec<(&'b Symbol, usize, BTreeSet<&'a str>)>,
    types: Vec<usize>,
}

impl<'a, 'b> Count<'a, 'b> {
    fn new(min_values: &'b MinValues, catalog: &'a Catalog, offerings: impl IntoIterator<Item = &'a Offering>) -> Self {
        let mut labels: Vec<_> = min_values.iter().map(|(key, least)| (key, least, BTreeSet::new())).collect();
        let mut types = Vec::new();
        for offering in offerings {
            let mut unmet = labels.iter_mut().filter(|(_, least, values)| values.len() < *least).peekable();
            if unmet.peek().is_none() {
                break;
            }
            for (key, _, values) in unmet {
                // A custom label has its one value before the launch.
                let value = catalog.label(offering, key).map(Symbol::as_str);
                let is_new = value.or_else(|| (!Catalog::decides(key)).then_some("")).is_some_and(|v| values.insert(v));
                if is_new && !types.contains(&offering.instance_type) {
                    types.push(offering.instance_type);
                }
            }
        }
        Self { labels, types }
    }
}
