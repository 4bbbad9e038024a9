//! A cluster at one moment, read as the controller's watches read it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use jiff::Timestamp;
use serde::Deserialize;
use tenon_api::EC2NodeClass;
use tenon_ec2::Zones;
use tenon_model::{Claim, Labels, Node, Overlay, Pod, Pool, Symbol, Version, keys};

use super::origin;
use crate::Config;
use crate::feeds::{self, Intake};
use crate::ledger::Observation;
use crate::ports::{Kind, NodeClassKind};
use crate::watch::{self, Change, Reader, Seen};

pub(crate) const CLASS: Kind = Kind::of_class::<EC2NodeClass>();
/// Every object of a scene has it, so that any edit in a preview is newer.
pub(super) const FIRST_VERSION: Version = Version(1);
/// The objects that a thread takes at a time.
const SHARE: usize = 200;

/// Objects in JSON, as an API server would list them. Kinds that Tenon has no use for are ignored.
#[derive(Default)]
pub struct Objects {
    pub read_at: Timestamp,
    pub by_kind: BTreeMap<Kind, Vec<Box<str>>>,
    /// If the objects hold a change: the EC2NodeClasses without it.
    pub classes_before: Vec<Box<str>>,
    /// Such as `1.34`.
    pub kubernetes_version: Option<String>,
}

#[derive(Default)]
pub struct Scene {
    pub(crate) read_at: Timestamp,
    /// One listing of each kind.
    pub(crate) observations: Vec<Observation>,
    pub(crate) classes: Vec<Box<str>>,
    pub(crate) classes_before: Vec<Box<str>>,
    pub(crate) kubernetes_version: Option<String>,
    /// As stored. The ledger's claims lack Tenon's own annotations.
    pub(crate) stored_claims: Vec<Box<str>>,
}

pub(crate) fn listing<T>(objects: impl IntoIterator<Item = Seen<T>>) -> Change<T> {
    let objects = objects.into_iter().map(|seen| Seen { version: FIRST_VERSION, ..seen }).collect();
    Change::Listed { version: FIRST_VERSION, objects }
}

fn class_kinds() -> [NodeClassKind; 1] {
    [NodeClassKind::of::<EC2NodeClass>()]
}

struct Reading<'a> {
    by_kind: &'a BTreeMap<Kind, Vec<Box<str>>>,
    observations: Vec<Observation>,
}

impl Intake for Reading<'_> {
    fn add<T: Send>(&mut self, kind: Kind, read: impl Reader<T> + Sync, wrap: impl Fn(Change<T>) -> Observation) {
        let all = self.by_kind.get(&kind).map_or(&[][..], Vec::as_slice);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut seen: Vec<Vec<_>> = all.chunks(SHARE).map(|_| Vec::new()).collect();
        let threads = cores.min(seen.len());
        let shares = Mutex::new(all.chunks(SHARE).zip(&mut seen));
        let work = || {
            while let Some((share, seen)) = shares.lock().ok().and_then(|mut shares| shares.next()) {
                seen.extend(share.iter().filter_map(|json| watch::see(kind, json, &read)));
            }
        };
        std::thread::scope(|scope| {
            (1..threads).for_each(|_| drop(scope.spawn(work)));
            work();
        });
        self.observations.push(wrap(listing(seen.into_iter().flatten())));
    }
}

fn values<T>(change: &Change<T>) -> impl Iterator<Item = &T> {
    let objects = if let Change::Listed { objects, .. } = change { &objects[..] } else { &[] };
    objects.iter().filter_map(|seen| seen.value.as_ref())
}

/// `eu-west-1` for `eu-west-1a`, and `us-west-2` for the Local Zone `us-west-2-lax-1a`.
fn region_of(zone: &str) -> Option<Symbol> {
    let end = zone.find(|letter: char| letter.is_ascii_digit())?;
    zone.get(..=end).filter(|region| region.contains('-')).map(Symbol::from)
}

impl Scene {
    pub fn read(objects: Objects, config: &Config) -> Self {
        let Objects { read_at, mut by_kind, classes_before, kubernetes_version } = objects;
        let mut reading = Reading { by_kind: &by_kind, observations: Vec::new() };
        feeds::table(config, &class_kinds(), &mut reading);
        let observations = reading.observations;
        let [classes, stored_claims] = [CLASS, Kind::NODE_CLAIM].map(|kind| by_kind.remove(&kind).unwrap_or_default());
        // Freeing so many texts takes a while, and the work that follows leaves a core idle.
        drop(std::thread::Builder::new().spawn(|| drop(by_kind)));
        Self { read_at, observations, classes, classes_before, kubernetes_version, stored_claims }
    }

    fn all<'a, T: 'a>(&'a self, of_kind: fn(&Observation) -> Option<&Change<T>>) -> impl Iterator<Item = &'a T> {
        self.observations.iter().filter_map(of_kind).flat_map(values)
    }

    pub(super) fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.all(|one| if let Observation::Pod(change) = one { Some(change) } else { None })
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.all(|one| if let Observation::Node(change) = one { Some(change) } else { None })
    }

    pub(super) fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.all(|one| if let Observation::Claim(change) = one { Some(change) } else { None })
    }

    fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.all(|one| if let Observation::Pool(change) = one { Some(change) } else { None })
    }

    pub(super) fn overlays(&self) -> impl Iterator<Item = &Overlay> {
        self.all(|one| if let Observation::Overlay(change) = one { Some(change) } else { None })
    }

    /// Of each Node and claim.
    pub(super) fn machine_labels(&self) -> impl Iterator<Item = &Labels> {
        self.nodes().map(|node| &node.labels).chain(self.claims().map(|claim| &claim.labels))
    }

    /// Those that the classes' subnets or the nodes are in.
    fn zones_in_use(&self) -> Zones {
        let classes = self.classes.iter().filter_map(|json| tenon_api::read_class(json).ok()?.0.status);
        let of_subnets = classes.flat_map(|status| status.subnets);
        let of_machines = self
            .machine_labels()
            .filter_map(|labels| Some((labels.get(keys::ZONE)?.clone(), labels.get(keys::ZONE_ID).cloned())));
        let mut zones = Zones::new();
        for (zone, id) in of_subnets.map(|one| (one.zone.into(), one.zone_id.map(Symbol::from))).chain(of_machines) {
            let known = zones.entry(zone).or_default();
            *known = known.take().or(id);
        }
        zones
    }

    fn zones_of_pools(&self) -> BTreeSet<Symbol> {
        self.pools().filter_map(|pool| pool.requirements.get(keys::ZONE)?.listed()).flatten().cloned().collect()
    }

    /// The one that most zones are in.
    pub fn region(&self) -> Option<Symbol> {
        let commonest = |zones: Vec<Symbol>| {
            let mut counts = BTreeMap::<Symbol, usize>::new();
            zones.iter().filter_map(|zone| region_of(zone)).for_each(|region| *counts.entry(region).or_default() += 1);
            counts.into_iter().max_by_key(|(_, count)| *count).map(|(region, _)| region)
        };
        commonest(self.zones_in_use().into_keys().collect())
            .or_else(|| commonest(self.zones_of_pools().into_iter().collect()))
    }

    /// Where a class whose subnets are not known is taken to launch.
    pub(super) fn zones(&self, region: &str) -> Zones {
        let mut zones = self.zones_in_use();
        zones.retain(|zone, _| zone.starts_with(region));
        if zones.is_empty() {
            let id = |zone: &str| tenon_ec2::catalogue::ZONES.iter().find(|(name, _)| *name == zone).map(|it| it.1);
            let names = ["a", "b", "c"].map(|letter| format!("{region}{letter}"));
            zones.extend(names.map(|zone| (Symbol::from(&zone), id(&zone).map(Symbol::from))));
        }
        for zone in self.zones_of_pools().into_iter().filter(|zone| zone.starts_with(region)) {
            zones.entry(zone).or_default();
        }
        zones
    }

    /// Why the claim was launched, as a sentence.
    pub(super) fn origin_of(&self, claim: &Claim) -> String {
        #[derive(Deserialize)]
        struct Stored {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            name: Symbol,
            annotations: Option<BTreeMap<String, String>>,
        }
        let likely = self.stored_claims.iter().filter(|json| json.contains(claim.meta.name.as_str()));
        let mut stored = likely.filter_map(|json| serde_json::from_str::<Stored>(json).ok());
        let annotations =
            stored.find(|one| one.metadata.name == claim.meta.name).and_then(|it| it.metadata.annotations);
        origin::describe(claim, &annotations.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_names_its_region() {
        for (zone, region) in [
            ("eu-west-1a", Some("eu-west-1")),
            ("us-gov-east-1c", Some("us-gov-east-1")),
            ("us-west-2-lax-1a", Some("us-west-2")),
            ("system", None),
            ("1", None),
        ] {
            assert_eq!(region_of(zone).as_deref(), region, "{zone}");
        }
    }
}
