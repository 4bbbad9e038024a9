//! Finds the objects in a piece of a file, and checks those that need it.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::essentials::essentials;
use super::kinds::{KnownKind, recognise};
use super::outline::Outline;
use super::pieces::Piece;
use super::scalers::Scaler;
use super::{checks, patches, yaml};
use crate::problem::Problem;

/// The group of the two objects that begin and end a snapshot.
pub const OWN_GROUP: &str = "tenon/";

/// An object of a kind that bears on a plan.
#[derive(Clone, Debug)]
pub struct Object {
    pub kind: &'static KnownKind,
    /// Empty if the kind has none.
    pub namespace: String,
    pub name: String,
    /// It has a uid and a resourceVersion, so it comes from a cluster.
    pub is_stored: bool,
    /// If it looks like a patch: a message with its place and the field that it lacks.
    pub gap: Option<String>,
    pub json: Box<str>,
}

/// Messages name the object, but not yet the file.
pub enum Found {
    Known(Object),
    /// Only if objects are cut down.
    Scaler(Scaler),
    /// Of another kind. It is null unless objects are kept whole.
    Other(Value),
    /// The beginning or the end of a snapshot.
    Marker(Box<RawValue>),
    Warning(String),
    Fault(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Whole,
    Essentials,
    /// The file is a snapshot: its objects are already cut down, and are what a cluster had, right or wrong.
    Verbatim,
}

#[derive(Clone, Copy)]
pub struct Finder<'a> {
    pub keep: Keep,
    /// For the objects that name none.
    pub namespace: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity<'a> {
    name: String,
    namespace: Option<String>,
    uid: &'a str,
    resource_version: &'a str,
}

/// Where an object is, and what its list says of it.
#[derive(Clone, Copy)]
struct Place<'a> {
    piece: &'a Piece,
    item: Option<usize>,
    /// The items of a typed list, such as a PodList, need not repeat these two.
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
}

impl Place<'_> {
    fn title(&self, object: &Value) -> String {
        let item = self.item.map(|index| format!(", items[{index}]")).unwrap_or_default();
        let (place, metadata) = (format!("document {}{item}", self.piece.document), &object["metadata"]);
        match (object["kind"].as_str(), metadata["namespace"].as_str(), metadata["name"].as_str()) {
            (Some(kind), Some(namespace), Some(name)) => format!("{kind} {namespace}/{name}"),
            (Some(kind), None, Some(name)) => format!("{kind} {name}"),
            (Some(kind), _, None) => format!("{kind} in {place}"),
            (None, ..) => place,
        }
    }
}

impl Finder<'_> {
    pub fn search(&self, piece: &Piece, found: &mut Vec<Found>) {
        let place = Place { piece, item: None, api_version: None, kind: None };
        if let Some(Ok(outline)) = piece.is_json.then(|| serde_json::from_str(&piece.text)) {
            return self.add(&piece.text, outline, place, found);
        }
        // YAML also takes the JSON that people type, with its comments and last commas.
        match yaml::documents(piece) {
            Ok(documents) => documents.iter().for_each(|document| self.add_text(&document.to_string(), place, found)),
            Err(fault) => found.push(Found::Fault(fault)),
        }
    }

    fn add_text(&self, json: &str, place: Place<'_>, found: &mut Vec<Found>) {
        self.add(json, serde_json::from_str(json).unwrap_or_default(), place, found);
    }

    fn add(&self, json: &str, outline: Outline<'_>, place: Place<'_>, found: &mut Vec<Found>) {
        let text = |field: Option<&RawValue>| serde_json::from_str::<String>(field?.get()).ok();
        let (api_version, kind) = (text(outline.api_version), text(outline.kind));
        let (api_version, kind) = (api_version.as_deref().or(place.api_version), kind.as_deref().or(place.kind));
        let items = outline.items.filter(|_| kind.is_none_or(|kind| kind.ends_with("List")));
        if let Some(Ok(items)) = items.map(|items| serde_json::from_str::<Option<Vec<&RawValue>>>(items.get())) {
            if kind.is_none() && !place.piece.is_cut {
                let fault = "the list has no kind, which kubectl prints last: is the file cut short?";
                return found.push(Found::Fault(format!("{}: {fault}", place.title(&Value::Null))));
            }
            let kind = kind.and_then(|kind| kind.strip_suffix("List")).filter(|kind| !kind.is_empty());
            for (item, index) in items.into_iter().flatten().zip(place.piece.items_before..) {
                let place = Place { item: Some(index), api_version: kind.and(api_version), kind, ..place };
                self.add_text(item.get(), place, found);
            }
            return;
        }
        let quick = match api_version.zip(kind) {
            Some((api_version, _)) if api_version.starts_with(OWN_GROUP) => {
                RawValue::from_string(json.to_owned()).ok().map(Found::Marker)
            }
            Some((api_version, kind)) if self.keep != Keep::Whole => match recognise(api_version, kind) {
                Ok(Some(kind)) => self.unchecked(kind, json, &outline).map(Found::Known),
                Ok(None) if kind == Scaler::KIND && api_version.starts_with("autoscaling/") => {
                    let fault = |error| Found::Fault(format!("{kind} in {}: {error}", place.title(&Value::Null)));
                    Some(Scaler::read(json, self.namespace).map_or_else(fault, Found::Scaler))
                }
                Ok(None) => Some(Found::Other(Value::Null)),
                Err(_) => None,
            },
            _ => None,
        };
        match quick {
            Some(one) => found.push(one),
            None => self.add_checked(json, place, found),
        }
    }

    /// Nearly every object of a dump takes this path, which builds no tree of it.
    fn unchecked(&self, kind: &'static KnownKind, json: &str, outline: &Outline<'_>) -> Option<Object> {
        let is_verbatim = self.keep == Keep::Verbatim;
        let metadata = outline.metadata.filter(|it| it.get().starts_with('{') && (kind.is_bulk || is_verbatim))?;
        let Identity { name, namespace, uid, resource_version } = serde_json::from_str(metadata.get()).ok()?;
        let namespace = namespace.unwrap_or_default();
        if uid.is_empty() || resource_version.is_empty() || namespace.is_empty() == kind.namespaced {
            return None;
        }
        let json = if is_verbatim { json.into() } else { essentials(kind, json).ok()? };
        Some(Object { kind, namespace, name, is_stored: true, gap: None, json })
    }

    fn add_checked(&self, json: &str, place: Place<'_>, found: &mut Vec<Found>) {
        let mut object: Value = match serde_json::from_str(json) {
            Ok(object) => object,
            Err(error) => return found.push(Found::Fault(format!("{}: {error}", place.title(&Value::Null)))),
        };
        for (field, implied) in [("apiVersion", place.api_version), ("kind", place.kind)] {
            if let Some((fields, implied)) = object.as_object_mut().zip(implied) {
                fields.entry(field).or_insert_with(|| implied.into());
            }
        }
        yaml::make_whole_numbers_integers(&mut object);
        let title = place.title(&object);
        let say = |problem: &Problem| format!("{title}: {problem}");
        match checks::admit(&mut object, self.namespace) {
            Ok(None) => found.push(Found::Other(object)),
            Ok(Some((kind, review))) => {
                found.extend(review.warnings.iter().map(say).map(Found::Warning));
                let missing = patches::missing_field(kind.name, &object).filter(|_| !review.is_stored);
                let gap = missing.map(|field| format!("{title}: {field} is missing, so this looks like a patch"));
                let kept = self.kept(kind, &object, review.is_stored).map(|kept| Object { gap, ..kept });
                found.push(kept.map_or_else(|error| Found::Fault(format!("{title}: {error}")), Found::Known));
            }
            Err(mut problems) => {
                if problems.iter().any(|problem| problem.to_string().contains("{{")) {
                    problems.push(Problem::new("", yaml::UNRENDERED));
                }
                found.extend(problems.iter().map(say).map(Found::Fault));
            }
        }
    }

    fn kept(&self, kind: &'static KnownKind, object: &Value, is_stored: bool) -> serde_json::Result<Object> {
        let whole = serde_json::to_string(object)?;
        let json = if self.keep == Keep::Whole { whole.into() } else { essentials(kind, &whole)? };
        let [namespace, name] =
            ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default().to_owned());
        Ok(Object { kind, namespace, name, is_stored, gap: None, json })
    }
}
