//! The `operator_*` series: the conditions and the deletions of claims, Nodes, pools, classes and buffers.

use std::io;

use jiff::Timestamp;
use tenon_model::{Buffer, Claim, Condition, Conditions, Labels, Meta, Node, Pool, Truth, keys};

use super::family::Buckets;
use super::karpenter::GO_DEFAULT;
use super::text::Text;
use super::{Family, Metrics, label, seconds_between};
use crate::ledger::{Census, Objects};
use crate::ports::Kind;

/// Each ends with three labels that depend on the kind.
struct Families {
    count: Family<7>,
    age: Family<7>,
    deleting_for: Family<4>,
    transitions: Family<6>,
    held_for: Family<5>,
    deletion: Family<3>,
}

macro_rules! families {
    ($prefix:literal, $buckets:expr, $($own:expr),*) => {
        Families {
            count: Family::gauge(
                concat!($prefix, "status_condition_count"),
                "1 for each condition of each object",
                ["name", "type", "status", "reason", $($own),*],
            ),
            age: Family::gauge(
                concat!($prefix, "status_condition_current_status_seconds"),
                "How long a condition has had its status",
                ["name", "type", "status", "reason", $($own),*],
            ),
            deleting_for: Family::gauge(
                concat!($prefix, "termination_current_time_seconds"),
                "How long ago an object that is still there was deleted",
                ["name", $($own),*],
            ),
            transitions: Family::counter(
                concat!($prefix, "status_condition_transitions_total"),
                "Conditions that came to this status",
                ["type", "status", "reason", $($own),*],
            ),
            held_for: Family::histogram(
                concat!($prefix, "status_condition_transition_seconds"),
                "How long a condition had this status before it changed",
                ["type", "status", $($own),*],
                $buckets,
            ),
            deletion: Family::histogram(
                concat!($prefix, "termination_duration_seconds"),
                "From deleting an object until it is gone",
                [$($own),*],
                $buckets,
            ),
        }
    };
}

const SPANS: Buckets = Buckets::doubling(0.5, 15);
const CLASS_LABEL: &str = "karpenter_k8s_aws_ec2nodeclass";
const POOL_LABEL: &str = "karpenter_sh_nodepool";
static OF_CLAIMS: Families = families!("operator_nodeclaim_", SPANS, CLASS_LABEL, POOL_LABEL, "");
static OF_NODES: Families = families!("operator_node_", SPANS, CLASS_LABEL, POOL_LABEL, "karpenter_sh_initialized");
static OF_POOLS: Families = families!("operator_nodepool_", SPANS, "", "", "");
static OF_CLASSES: Families = families!("operator_ec2nodeclass_", GO_DEFAULT, "", "", "");
static OF_BUFFERS: Families = families!("operator_capacitybuffer_", SPANS, "", "", "namespace");
/// The older form, which has all kinds but Nodes.
static OF_ALL: Families = families!("operator_", GO_DEFAULT, "group", "kind", "namespace");

/// An object with conditions.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    families: &'static Families,
    labels: [&'a str; 3],
    /// Its labels in the older form.
    kind: Option<[&'a str; 3]>,
    meta: &'a Meta,
    conditions: &'a Conditions,
}

fn owners<'a>(labels: &'a Labels, third: &'a str) -> [&'a str; 3] {
    [label(labels, keys::NODE_CLASS), label(labels, keys::NODE_POOL), third]
}

fn kind_labels(kind: Kind) -> Option<[&'static str; 3]> {
    Some([kind.group, kind.name, ""])
}

impl<'a> From<&'a Claim> for Subject<'a> {
    fn from(Claim { meta, conditions, labels, .. }: &'a Claim) -> Self {
        Self { families: &OF_CLAIMS, labels: owners(labels, ""), kind: kind_labels(Kind::NODE_CLAIM), meta, conditions }
    }
}

impl<'a> From<&'a Node> for Subject<'a> {
    fn from(Node { meta, conditions, labels, .. }: &'a Node) -> Self {
        let labels = owners(labels, label(labels, keys::INITIALIZED));
        Self { families: &OF_NODES, labels, kind: None, meta, conditions }
    }
}

impl<'a> From<&'a Pool> for Subject<'a> {
    fn from(Pool { meta, conditions, .. }: &'a Pool) -> Self {
        Self { families: &OF_POOLS, labels: [""; 3], kind: kind_labels(Kind::NODE_POOL), meta, conditions }
    }
}

impl<'a> From<&'a (Meta, Conditions)> for Subject<'a> {
    fn from((meta, conditions): &'a (Meta, Conditions)) -> Self {
        let kind = kind_labels(Kind::of_class::<tenon_api::EC2NodeClass>());
        Self { families: &OF_CLASSES, labels: [""; 3], kind, meta, conditions }
    }
}

impl<'a> From<&'a Buffer> for Subject<'a> {
    fn from(Buffer { meta, conditions, namespace, .. }: &'a Buffer) -> Self {
        let kind = Some([Kind::CAPACITY_BUFFER.group, Kind::CAPACITY_BUFFER.name, namespace.as_str()]);
        Self { families: &OF_BUFFERS, labels: ["", "", namespace.as_str()], kind, meta, conditions }
    }
}

impl Subject<'_> {
    fn in_older_form(self) -> Option<Self> {
        Some(Self { families: &OF_ALL, labels: self.kind?, ..self })
    }
}

fn status(condition: &Condition) -> &'static str {
    match condition.status {
        Truth::True => "True",
        Truth::False => "False",
        Truth::Unknown => "Unknown",
    }
}

impl Metrics {
    /// `old` and `new` are versions of one object.
    pub(crate) fn note_transitions(&self, old: Option<Subject>, new: Option<Subject>, now: Timestamp) {
        let Some(latest) = new.or(old) else { return };
        for Subject { families, labels: [a, b, c], .. } in [latest].into_iter().chain(latest.in_older_form()) {
            if let Some(deleted) = latest.meta.deleted_at.filter(|_| new.is_none()) {
                self.of(&families.deletion, [a, b, c]).observe(seconds_between(deleted, now));
            }
            for after in new.iter().flat_map(|new| new.conditions.iter()) {
                let before = old.and_then(|old| old.conditions.get(&after.kind));
                if before.is_some_and(|before| before.status == after.status) {
                    continue;
                }
                self.of(&families.transitions, [&after.kind, status(after), &after.reason, a, b, c]).inc();
                if let Some(before) = before {
                    let held = seconds_between(before.last_transition_time, after.last_transition_time);
                    self.of(&families.held_for, [&before.kind, status(before), a, b, c]).observe(held);
                }
            }
        }
    }
}

pub(super) fn write(out: &mut Text, census: &Census, objects: &Objects) -> io::Result<()> {
    let claims = census.claims.iter().map(|counted| Subject::from(&*counted.claim));
    let pools = census.pools.iter().map(|counted| Subject::from(&*counted.pool));
    let classes = objects.classes.iter().map(|class| Subject::from(&**class));
    let buffers = objects.buffers.iter().map(|buffer| Subject::from(&**buffer));
    write_kind(out, buffers.clone(), census.now)?;
    write_kind(out, claims.clone(), census.now)?;
    write_kind(out, pools.clone(), census.now)?;
    write_kind(out, classes.clone(), census.now)?;
    write_kind(out, objects.nodes.iter().map(|counted| Subject::from(&*counted.node)), census.now)?;
    write_kind(out, claims.chain(pools).chain(classes).chain(buffers).filter_map(Subject::in_older_form), census.now)
}

fn write_kind<'a>(
    out: &mut Text,
    subjects: impl Iterator<Item = Subject<'a>> + Clone,
    now: Timestamp,
) -> io::Result<()> {
    let conditions = || {
        subjects.clone().flat_map(|Subject { families, labels: [a, b, c], meta, conditions, .. }| {
            conditions
                .iter()
                .map(move |one| (families, [&*meta.name, &one.kind, status(one), &one.reason, a, b, c], one))
        })
    };
    for (families, labels, _) in conditions() {
        out.sample(&families.count, labels, 1.0)?;
    }
    for (families, labels, condition) in conditions() {
        out.sample(&families.age, labels, seconds_between(condition.last_transition_time, now))?;
    }
    for Subject { families, labels: [a, b, c], meta, .. } in subjects.clone() {
        if let Some(deleted) = meta.deleted_at {
            out.sample(&families.deleting_for, [&meta.name, a, b, c], seconds_between(deleted, now))?;
        }
    }
    Ok(())
}
