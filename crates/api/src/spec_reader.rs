//! The CRDs in a cluster may be a newer Karpenter's, which let in fields and values that Tenon does not know.

use serde::{Deserialize, Deserializer};
use serde_ignored::Path;

/// Deserialises a value, and lists the fields that its type has no place for.
pub fn read_noting_unknown<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    input: D,
) -> Result<(T, Vec<String>), serde_path_to_error::Error<D::Error>> {
    let mut unknown = Vec::new();
    let mut note = |path: Path<'_>| unknown.push(spell(&path));
    let value = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(input, &mut note))?;
    Ok((value, unknown))
}

fn spell(path: &Path<'_>) -> String {
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", spell(parent)),
        Path::Map { parent, key } => join(&spell(parent), key),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => spell(parent),
    }
}

/// The path of a field. An empty path is the object itself.
pub fn join(parent: &str, field: &str) -> String {
    let dot = if parent.is_empty() || field.is_empty() || field.starts_with('[') { "" } else { "." };
    format!("{parent}{dot}{field}")
}
