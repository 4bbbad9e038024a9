//! The fields that say what an object is, unparsed.

use std::fmt;

use compact_str::CompactString;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A derived reader would take an array too, and refuse a repeated key, of which kubectl takes the last.
#[derive(Default)]
pub struct Outline<'a> {
    pub api_version: Option<&'a RawValue>,
    pub kind: Option<&'a RawValue>,
    pub metadata: Option<&'a RawValue>,
    pub items: Option<&'a RawValue>,
}

impl<'de> Deserialize<'de> for Outline<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Outline<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(key) = fields.next_key::<CompactString>()? {
            match key.as_str() {
                "apiVersion" => self.api_version = Some(fields.next_value()?),
                "kind" => self.kind = Some(fields.next_value()?),
                "metadata" => self.metadata = Some(fields.next_value()?),
                "items" => self.items = Some(fields.next_value()?),
                // serde_json scans a raw value twice, and one that is ignored only once.
                _ => IgnoredAny = fields.next_value()?,
            }
        }
        Ok(self)
    }
}
