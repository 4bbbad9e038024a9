//! Cuts an object down to the fields that `essentials.yaml` lists, in one pass over its JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::kinds::KnownKind;

/// `None` keeps everything. The fields of a list are those of its items.
#[derive(Deserialize)]
#[serde(transparent)]
struct Fields(Option<BTreeMap<String, Fields>>);

/// Were the file unreadable, every object would be refused, and every test would fail.
static KEPT: LazyLock<BTreeMap<String, Fields>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("essentials.yaml")).unwrap_or_default());

impl Fields {
    fn get(&self, key: &str) -> Option<&Self> {
        let Some(fields) = &self.0 else { return Some(self) };
        fields.get(key).or_else(|| fields.get(&key[..=key.find('/')?]))
    }

    fn mentions(&self, name: &str) -> bool {
        self.0.iter().flatten().any(|(key, inner)| key == name || inner.mentions(name))
    }
}

/// Whether a field of this name matters anywhere in the kind.
pub(super) fn is_essential(kind: &str, name: &str) -> bool {
    KEPT.get(kind).is_some_and(|fields| fields.mentions(name))
}

/// The object on one line, with its `apiVersion` and `kind` even if it came from a list that left them out.
pub fn essentials(kind: &KnownKind, json: &str) -> serde_json::Result<Box<str>> {
    let is_nominated = kind.name == "Pod" && json.contains("\"nominatedNodeName\"");
    let fields = KEPT.get(if is_nominated { ".nominated-pod" } else { kind.name });
    let fields = fields.ok_or_else(|| de::Error::custom(format_args!("no fields of a {} are listed", kind.name)))?;
    let mut kept = Vec::with_capacity(json.len().min(2048));
    Copier { fields, kept: &mut kept }.deserialize(&mut serde_json::Deserializer::from_str(json))?;
    let kept = String::from_utf8(kept).map_err(de::Error::custom)?;
    let rest = kept.strip_prefix('{').ok_or_else(|| de::Error::custom("this is not an object"))?;
    let comma = if rest == "}" { "" } else { "," };
    Ok([r#"{"apiVersion":""#, kind.api_version, r#"","kind":""#, kind.name, "\"", comma, rest].concat().into())
}

struct Copier<'a> {
    fields: &'static Fields,
    kept: &'a mut Vec<u8>,
}

fn write<E: de::Error>(kept: &mut Vec<u8>, value: impl Serialize) -> Result<(), E> {
    serde_json::to_writer(kept, &value).map_err(E::custom)
}

/// Takes the place of the comma after the last entry.
fn close(kept: &mut Vec<u8>, bracket: u8) {
    kept.pop_if(|last| *last == b',');
    kept.push(bracket);
}

impl<'de> DeserializeSeed<'de> for Copier<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Copier<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.kept.push(b'{');
        while let Some(wanted) = map.next_key_seed(KeyCopier { fields: self.fields, kept: self.kept })? {
            match wanted {
                Some(fields) => {
                    map.next_value_seed(Copier { fields, kept: self.kept })?;
                    self.kept.push(b',');
                }
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        close(self.kept, b'}');
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.kept.push(b'[');
        while items.next_element_seed(Copier { fields: self.fields, kept: self.kept })?.is_some() {
            self.kept.push(b',');
        }
        close(self.kept, b']');
        Ok(())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        write(self.kept, text)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<(), E> {
        write(self.kept, flag)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        write(self.kept, number)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        write(self.kept, number)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        write(self.kept, number)
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        write(self.kept, ())
    }
}

/// Copies a key if it is listed, and returns what to keep of its value.
struct KeyCopier<'a> {
    fields: &'static Fields,
    kept: &'a mut Vec<u8>,
}

impl<'de> DeserializeSeed<'de> for KeyCopier<'_> {
    type Value = Option<&'static Fields>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyCopier<'_> {
    type Value = Option<&'static Fields>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<Self::Value, E> {
        let wanted = self.fields.get(key);
        if wanted.is_some() {
            write(self.kept, key)?;
            self.kept.push(b':');
        }
        Ok(wanted)
    }
}
