//! The shapes that the readers share.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;

use compact_str::CompactString;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use tenon_model::{Labels, Quantity, Resources, Symbol};

/// A field that, as in Go, has its zero value when it is missing or null.
#[derive(Default, Deserialize)]
#[serde(from = "Option<T>", bound = "T: Default + Deserialize<'de>")]
pub struct OrZero<T>(pub T);

impl<T: Default> From<Option<T>> for OrZero<T> {
    fn from(value: Option<T>) -> Self {
        Self(value.unwrap_or_default())
    }
}

impl<T> Deref for OrZero<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

pub type List<T> = OrZero<Vec<T>>;
/// Most are short enough to need no allocation.
pub type Text = OrZero<CompactString>;
pub type TextMap = OrZero<BTreeMap<Symbol, Symbol>>;

impl Text {
    pub fn is(&self, text: &str) -> bool {
        self.0 == text
    }

    pub fn symbol(&self) -> Symbol {
        self.as_str().into()
    }

    pub fn unless_empty(&self) -> Option<Symbol> {
        (!self.is_empty()).then(|| self.symbol())
    }
}

impl TextMap {
    pub fn labels(&self) -> Labels {
        self.iter().collect()
    }
}

#[derive(Deserialize)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: Text,
    pub status: Text,
    pub reason: Text,
}

pub type ResourceList = OrZero<BTreeMap<CompactString, Amount>>;

impl ResourceList {
    /// Zeros too: a request of zero is not an absent one.
    pub fn amounts(&self) -> impl Iterator<Item = (&str, i64)> {
        self.iter().map(|(name, amount)| (name.as_str(), Resources::amount_of(name, amount.0).max(0)))
    }

    pub fn resources(&self) -> Resources {
        self.amounts().collect()
    }
}

/// A quantity, which a manifest may write as a bare number.
pub struct Amount(Quantity);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AmountVisitor)
    }
}

struct AmountVisitor;

impl Visitor<'_> for AmountVisitor {
    type Value = Amount;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 2, 500m or 1.5Gi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Amount, E> {
        text.parse().map(Amount).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Amount, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Amount, E> {
        self.visit_str(&number.to_string())
    }
}
