use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Labels, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    Gte,
    Lte,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the operator {0:?} needs exactly one whole number")]
pub struct RequirementError(Operator);

/// The values that one label may have, and whether it may be missing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueSet {
    present: Present,
    may_be_absent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Present {
    Only(BTreeSet<Symbol>),
    /// With bounds, which are inclusive, only whole numbers are in the set.
    AllBut {
        excluded: BTreeSet<Symbol>,
        bounds: Option<(i64, i64)>,
    },
}

impl ValueSet {
    pub fn new<V: Into<Symbol>>(
        operator: Operator,
        values: impl IntoIterator<Item = V>,
    ) -> Result<Self, RequirementError> {
        let values: BTreeSet<Symbol> = values.into_iter().map(Into::into).collect();
        let number = values.first().filter(|_| values.len() == 1).and_then(|value| value.parse::<i64>().ok());
        let number = number.ok_or(RequirementError(operator));
        let any = |bounds| Present::AllBut { excluded: BTreeSet::new(), bounds };
        let present = match operator {
            Operator::In => Present::Only(values),
            Operator::NotIn => Present::AllBut { excluded: values, bounds: None },
            Operator::Exists => any(None),
            Operator::DoesNotExist => Present::Only(BTreeSet::new()),
            Operator::Gt => any(Some((number?.saturating_add(1), i64::MAX))),
            Operator::Gte => any(Some((number?, i64::MAX))),
            Operator::Lt => any(Some((i64::MIN, number?.saturating_sub(1)))),
            Operator::Lte => any(Some((i64::MIN, number?))),
        };
        Ok(Self { present, may_be_absent: matches!(operator, Operator::NotIn | Operator::DoesNotExist) })
    }

    pub fn one_of<V: Into<Symbol>>(values: impl IntoIterator<Item = V>) -> Self {
        Self { present: Present::Only(values.into_iter().map(Into::into).collect()), may_be_absent: false }
    }

    pub fn absent() -> Self {
        Self { present: Present::Only(BTreeSet::new()), may_be_absent: true }
    }

    pub fn allows(&self, value: Option<&Symbol>) -> bool {
        value.map_or(self.may_be_absent, |value| self.present.contains(value))
    }

    /// The allowed values, if they are a list.
    pub fn listed(&self) -> Option<&BTreeSet<Symbol>> {
        match &self.present {
            Present::Only(values) => Some(values),
            Present::AllBut { .. } => None,
        }
    }

    /// The value that the label must have, if there is no choice.
    pub fn sole_value(&self) -> Option<&Symbol> {
        self.listed().filter(|values| values.len() == 1 && !self.may_be_absent)?.first()
    }

    /// One allowed value: the first of a list, else the allowed whole number nearest above zero.
    pub fn example(&self) -> Option<Symbol> {
        match &self.present {
            Present::Only(values) => values.first().cloned(),
            Present::AllBut { excluded, bounds } => {
                let (low, high) = bounds.unwrap_or((0, i64::MAX));
                let numbers = (low.max(0)..=high).chain((low..=high.min(-1)).rev());
                numbers.map(|number| Symbol::from(number.to_string())).find(|value| !excluded.contains(value))
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.may_be_absent && self.example().is_none()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let present = match (&self.present, &other.present) {
            (Present::Only(values), filter) | (filter, Present::Only(values)) => {
                Present::Only(values.iter().filter(|value| filter.contains(value)).cloned().collect())
            }
            (Present::AllBut { excluded: ours, bounds: a }, Present::AllBut { excluded: theirs, bounds: b }) => {
                let both = a.zip(*b).map(|(a, b)| (a.0.max(b.0), a.1.min(b.1)));
                Present::AllBut { excluded: ours | theirs, bounds: both.or(*a).or(*b) }
            }
        };
        Self { present, may_be_absent: self.may_be_absent && other.may_be_absent }
    }

    /// Whether everything that this set allows, `other` allows too.
    pub fn is_within(&self, other: &Self) -> bool {
        self.intersection(other) == *self
    }

    /// Operators and values whose intersection is this set. Bounds come out as `Gte` and `Lte`.
    pub fn expressions(&self) -> Vec<(Operator, Vec<Symbol>)> {
        let list = |values: &BTreeSet<Symbol>| values.iter().cloned().collect();
        let bound = |operator, number: i64| (operator, vec![number.to_string().into()]);
        match &self.present {
            Present::Only(_) if self.may_be_absent => vec![(Operator::DoesNotExist, Vec::new())],
            Present::Only(values) => vec![(Operator::In, list(values))],
            Present::AllBut { excluded, bounds } => [
                (!excluded.is_empty()).then(|| (Operator::NotIn, list(excluded))),
                (bounds.is_none() && !self.may_be_absent).then(|| (Operator::Exists, Vec::new())),
                bounds.filter(|(low, _)| *low > i64::MIN).map(|(low, _)| bound(Operator::Gte, low)),
                bounds.filter(|(_, high)| *high < i64::MAX).map(|(_, high)| bound(Operator::Lte, high)),
            ]
            .into_iter()
            .flatten()
            .collect(),
        }
    }
}

impl Present {
    fn contains(&self, value: &Symbol) -> bool {
        match self {
            Self::Only(values) => values.contains(value),
            Self::AllBut { excluded, bounds } => {
                !excluded.contains(value)
                    && bounds.is_none_or(|(low, high)| value.parse().is_ok_and(|n| (low..=high).contains(&n)))
            }
        }
    }
}

impl fmt::Display for ValueSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 5;
        let describe = |(operator, values): (Operator, Vec<Symbol>)| {
            let shown = values.iter().take(SHOWN).map(Symbol::as_str).collect::<Vec<_>>().join(", ");
            match values.len() {
                0 => format!("{operator:?}"),
                1..=SHOWN => format!("{operator:?} [{shown}]"),
                count => format!("{operator:?} [{shown} and {} more]", count - SHOWN),
            }
        };
        f.write_str(&self.expressions().into_iter().map(describe).collect::<Vec<_>>().join(" and "))
    }
}

/// Conditions on labels, all of which must hold. It serves as a node selector term and as a label selector.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Requirements(BTreeMap<Symbol, ValueSet>);

impl Requirements {
    /// Each label must have exactly its value.
    pub fn exactly(labels: &Labels) -> Self {
        labels.iter().map(|(key, value)| (key.clone(), ValueSet::one_of([value.clone()]))).collect()
    }

    pub fn get(&self, key: &str) -> Option<&ValueSet> {
        self.0.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Symbol, &ValueSet)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Narrows what is allowed for `key`.
    pub fn require(&mut self, key: impl Into<Symbol>, values: ValueSet) {
        self.0.entry(key.into()).and_modify(|known| *known = known.intersection(&values)).or_insert(values);
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).map(|(key, values)| (key.clone(), values.clone())).collect()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.iter().all(|(key, values)| values.allows(labels.get(key)))
    }

    /// The labels whose value is settled.
    pub fn sole_values(&self) -> Labels {
        self.iter().filter_map(|(key, values)| Some((key.clone(), values.sole_value()?.clone()))).collect()
    }
}

/// Repeated keys intersect.
impl<K: Into<Symbol>> FromIterator<(K, ValueSet)> for Requirements {
    fn from_iter<I: IntoIterator<Item = (K, ValueSet)>>(pairs: I) -> Self {
        let mut requirements = Self::default();
        for (key, values) in pairs {
            requirements.require(key, values);
        }
        requirements
    }
}

/// As the `requirements` list of a NodeClaim.
impl Serialize for Requirements {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Expression<'a> {
            key: &'a Symbol,
            operator: Operator,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            values: Vec<Symbol>,
        }
        serializer.collect_seq(self.iter().flat_map(|(key, set)| {
            set.expressions().into_iter().map(move |(operator, values)| Expression { key, operator, values })
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::Operator::*;
    use super::*;

    const VALUES: [&str; 6] = ["0", "1", "2", "3", "a", "b"];

    fn any_set(random: &mut fastrand::Rng) -> ValueSet {
        let operator = random.choice([In, NotIn, Exists, DoesNotExist, Gt, Lt, Gte, Lte]).unwrap();
        let values = match operator {
            In | NotIn => random.choose_multiple(VALUES, 3),
            Exists | DoesNotExist => Vec::new(),
            _ => vec![VALUES[random.usize(..4)]],
        };
        ValueSet::new(operator, values).unwrap()
    }

    fn probes() -> impl Iterator<Item = Option<Symbol>> {
        VALUES.into_iter().chain(["-1", "9", "z"]).map(|value| Some(value.into())).chain([None])
    }

    #[test]
    fn operators_mean_what_kubernetes_says() {
        let allowed = |operator, values: &[&str]| {
            let set = ValueSet::new(operator, values.iter().copied()).unwrap();
            [Some("1"), Some("2"), Some("a"), None].map(|value| set.allows(value.map(Symbol::from).as_ref()))
        };
        assert_eq!(allowed(In, &["a"]), [false, false, true, false]);
        assert_eq!(allowed(NotIn, &["a"]), [true, true, false, true]);
        assert_eq!(allowed(Exists, &[]), [true, true, true, false]);
        assert_eq!(allowed(DoesNotExist, &[]), [false, false, false, true]);
        assert_eq!(allowed(Gt, &["1"]), [false, true, false, false]);
        assert_eq!(allowed(Lt, &["2"]), [true, false, false, false]);
        assert_eq!(allowed(Gte, &["2"]), [false, true, false, false]);
        assert_eq!(allowed(Lte, &["2"]), [true, true, false, false]);
        assert_eq!(ValueSet::new(Gt, ["x"]), Err(RequirementError(Gt)));
    }

    #[test]
    fn an_intersection_allows_what_both_allow_and_survives_being_written() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..1000 {
            let (a, b) = (any_set(&mut random), any_set(&mut random));
            let both = a.intersection(&b);
            let written = both.expressions().into_iter().map(|(op, values)| ("k", ValueSet::new(op, values).unwrap()));
            let read: Requirements = written.collect();
            for probe in probes() {
                let expected = a.allows(probe.as_ref()) && b.allows(probe.as_ref());
                assert_eq!(both.allows(probe.as_ref()), expected, "{a} with {b} on {probe:?}");
                assert_eq!(read.get("k").unwrap().allows(probe.as_ref()), expected, "{both} on {probe:?}");
            }
            assert_eq!(both.is_empty(), !probes().any(|probe| both.allows(probe.as_ref())), "{both}");
            assert!(both.is_within(&a) && both.is_within(&b), "{a} with {b}");
        }
    }
}
