//! The first and last lines of a snapshot. Between them are its objects, one a line.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Every later release reads this version. A field may be added to it only if ignoring the field is harmless.
const VERSION: &str = "tenon/v1";
const FIRST: &str = "Snapshot";
const LAST: &str = "SnapshotEnd";

pub(super) const CUT_SHORT: &str = "the snapshot lacks its last line: it is cut short";

/// What is known of the objects besides themselves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotHeader {
    pub read_at: Timestamp,
    /// Such as `1.34`.
    pub kubernetes_version: Option<String>,
    /// What could not be read.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// Those that shape a plan and were given, by the names of their flags.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// If the objects alone do not decide it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The instance types and prices, if they came from AWS.
    pub cloud: Option<Box<RawValue>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Typed {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    written_by: Option<String>,
}

pub(super) enum Marker {
    Snapshot(SnapshotHeader),
    End,
}

pub(super) fn begins(text: &str) -> bool {
    serde_json::from_str::<Typed>(text).is_ok_and(|typed| typed.api_version == VERSION && typed.kind == FIRST)
}

impl Marker {
    pub fn read(json: &RawValue) -> Result<Self, String> {
        let unreadable = |error| format!("the snapshot's first line is unreadable: {error}");
        let Typed { api_version, kind, written_by } = serde_json::from_str(json.get()).map_err(unreadable)?;
        match kind.as_str() {
            _ if api_version != VERSION => {
                let writer = written_by.unwrap_or_else(|| "a later release".to_owned());
                Err(format!("the snapshot's format is {api_version}, and this release reads {VERSION}: use {writer}"))
            }
            FIRST => serde_json::from_str(json.get()).map(Self::Snapshot).map_err(unreadable),
            LAST => Ok(Self::End),
            _ => Err(format!("{VERSION} has no kind {kind}")),
        }
    }
}

impl SnapshotHeader {
    /// Each object must be on one line.
    pub fn write<J: AsRef<str>>(&self, objects: impl Iterator<Item = J>, out: &mut impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct First<'a> {
            #[serde(flatten)]
            typed: Typed,
            #[serde(flatten)]
            header: &'a SnapshotHeader,
        }
        let typed = |kind: &str, written_by| Typed { api_version: VERSION.into(), kind: kind.into(), written_by };
        let writer = concat!("tenon ", env!("CARGO_PKG_VERSION")).to_owned();
        writeln!(out, "{}", serde_json::to_string(&First { typed: typed(FIRST, Some(writer)), header: self })?)?;
        for object in objects {
            writeln!(out, "{}", object.as_ref())?;
        }
        writeln!(out, "{}", serde_json::to_string(&typed(LAST, None))?)
    }
}
