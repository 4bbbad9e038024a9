//! What an unknown field may have been meant as, by the JSON Schema of its kind.

use std::collections::VecDeque;

use serde_json::Value;

use crate::problem::Problem;
use crate::spec_reader::join;

const MOST_LISTED: usize = 24;

pub enum Guess {
    /// The field at that place with nearly the same name.
    Misspelt(String),
    /// The nearest path at which the name is a field.
    Misplaced(String),
    /// The fields at that place.
    Unheard(Vec<String>),
}

pub fn nearest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase().replace(['_', '-'], "");
    let distances = names.into_iter().map(|name| (strsim::osa_distance(&written, &name.to_lowercase()), name));
    distances.min().filter(|(distance, _)| *distance <= (written.len() / 4).min(2)).map(|(_, name)| name)
}

/// Those of an object, or of the items of a list.
fn fields(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = schema.get("items").unwrap_or(schema)["properties"].as_object();
    fields.into_iter().flatten().map(|(name, inner)| (name.as_str(), inner))
}

/// The shallowest place under `schema`, whose own path is `path`.
fn find(schema: &Value, path: &str, name: &str) -> Option<String> {
    let mut queue = VecDeque::from([(path.to_owned(), schema)]);
    while let Some((path, schema)) = queue.pop_front() {
        for (field, inner) in fields(schema).filter(|(field, _)| *field != "status") {
            if field == name {
                return Some(join(&path, field));
            }
            queue.push_back((join(&path, field) + if inner["items"].is_object() { "[]" } else { "" }, inner));
        }
    }
    None
}

impl Guess {
    pub fn of(root: &Value, parent: &str, name: &str) -> Self {
        let mut ancestors = vec![(String::new(), root)];
        for step in parent.split('.').filter(|step| !step.is_empty()) {
            let (path, schema) = &ancestors[ancestors.len() - 1];
            let inner = fields(schema).find(|(field, _)| Some(*field) == step.split('[').next());
            ancestors.push((join(path, step), inner.map_or(&Value::Null, |(_, inner)| inner)));
        }
        let siblings = || fields(ancestors[ancestors.len() - 1].1).map(|(field, _)| field);
        let elsewhere = || ancestors.iter().rev().find_map(|(path, schema)| find(schema, path, name));
        let guess = nearest(name, siblings()).map(|field| Self::Misspelt(field.to_owned()));
        guess
            .or_else(|| elsewhere().map(Self::Misplaced))
            .unwrap_or(Self::Unheard(siblings().map(Into::into).collect()))
    }

    pub fn problem(&self, parent: &str, name: &str) -> Problem {
        let advice = match self {
            Self::Misspelt(field) => format!(": did you mean {field}?"),
            Self::Misplaced(path) => format!(": did you mean {path}?"),
            Self::Unheard(all) if all.is_empty() || all.len() > MOST_LISTED => String::new(),
            Self::Unheard(all) => format!(": the fields here are {}", all.join(", ")),
        };
        Problem::new(join(parent, name), format!("unknown field{advice}"))
    }
}
