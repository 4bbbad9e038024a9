//! Subnets, security groups and images, made up to satisfy whatever asks for them, so that real manifests work.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenon_ec2::catalogue::ZONES;
use tenon_ec2::wire::{Filter, Image, SecurityGroup, Subnet};

use crate::json::digest;

const ARCHITECTURES: [&str; 2] = ["x86_64", "arm64"];

#[derive(Default)]
pub(crate) struct Discovery {
    /// Ids, names, tag values and parameter names that match nothing.
    pub missing: BTreeSet<String>,
    /// Subnets that were asked for by id. They take the zones in turn.
    named_subnets: Vec<String>,
    images: BTreeMap<String, Image>,
    /// How often each kind has been replaced. What is not asked for by id then gets new ids.
    pub(super) subnet_edition: u32,
    pub(super) group_edition: u32,
    pub(super) image_edition: u32,
}

fn values<'a>(filters: &'a [Filter], name: &str) -> Option<&'a [String]> {
    filters.iter().find(|filter| filter.name == name).map(|filter| filter.values.as_slice())
}

fn id(prefix: &str, edition: u32, name: &str) -> String {
    format!("{prefix}-{edition:x}{:016x}", digest(name))
}

fn image(id: String, name: &str, architecture: &str) -> Image {
    let created = Timestamp::constant(1_767_225_600, 0);
    Image { id, name: name.to_owned(), architecture: architecture.to_owned(), created, deprecated_at: None }
}

/// The architectures that a name may be for.
fn architectures(name: &str) -> &'static [&'static str] {
    match name {
        _ if name.contains("arm64") || name.contains("aarch64") => &["arm64"],
        _ if name.contains("x86_64") || name.contains("amd64") => &["x86_64"],
        _ => &ARCHITECTURES,
    }
}

impl Discovery {
    /// The filters without their missing values, or `None` if one of them has no value left.
    fn satisfiable(&self, filters: &[Filter]) -> Option<Vec<Filter>> {
        let narrow = |filter: &Filter| {
            let left = Filter::new(&filter.name, filter.values.iter().filter(|value| !self.missing.contains(*value)));
            (!left.values.is_empty()).then_some(left)
        };
        filters.iter().map(narrow).collect()
    }

    pub(super) fn subnets(&mut self, filters: &[Filter]) -> Vec<Subnet> {
        let Some(filters) = self.satisfiable(filters) else { return Vec::new() };
        let subnet = |id, (zone, zone_id): (&str, &str)| Subnet {
            id,
            zone: zone.into(),
            zone_id: Some(zone_id.into()),
            free_addresses: 65_000,
        };
        let Some(ids) = values(&filters, "subnet-id") else {
            return ZONES.into_iter().map(|zone| subnet(id("subnet", self.subnet_edition, zone.0), zone)).collect();
        };
        for id in ids {
            if !self.named_subnets.contains(id) {
                self.named_subnets.push(id.clone());
            }
        }
        let placed = self.named_subnets.iter().zip(ZONES.into_iter().cycle());
        placed.filter(|(id, _)| ids.contains(id)).map(|(id, zone)| subnet(id.clone(), zone)).collect()
    }

    pub(super) fn security_groups(&self, filters: &[Filter]) -> Vec<SecurityGroup> {
        let Some(filters) = self.satisfiable(filters) else { return Vec::new() };
        let named = |name: &str| SecurityGroup { id: id("sg", self.group_edition, name), name: name.to_owned() };
        match (values(&filters, "group-id"), values(&filters, "group-name")) {
            (Some(ids), _) => ids.iter().map(|id| SecurityGroup { id: id.clone(), name: id.clone() }).collect(),
            (None, Some(names)) => names.iter().map(|name| named(name)).collect(),
            (None, None) => vec![named("nodes")],
        }
    }

    pub(super) fn images(&mut self, filters: &[Filter]) -> Vec<Image> {
        let Some(filters) = self.satisfiable(filters) else { return Vec::new() };
        if let Some(ids) = values(&filters, "image-id") {
            // Nothing says what a user's own image runs on, so it runs on everything.
            let describe = |id: &String| match self.images.get(id) {
                Some(known) => vec![known.clone()],
                None => ARCHITECTURES.map(|architecture| image(id.clone(), id, architecture)).into(),
            };
            return ids.iter().flat_map(describe).collect();
        }
        let tagged = ["tagged".to_owned()];
        let names = values(&filters, "name").unwrap_or(&tagged);
        let pairs = names.iter().flat_map(|name| architectures(name).iter().map(move |arch| (name, *arch)));
        pairs.map(|(name, architecture)| self.register(&name.replace(['*', '?'], ""), architecture)).collect()
    }

    /// Every parameter names an image, for x86_64 unless its name says otherwise.
    pub(super) fn parameter(&mut self, name: &str) -> Option<String> {
        let architecture = architectures(name).first().filter(|_| !self.missing.contains(name))?;
        Some(self.register(name, architecture).id)
    }

    fn register(&mut self, name: &str, architecture: &str) -> Image {
        let id = id("ami", self.image_edition, &format!("{name}/{architecture}"));
        self.images.entry(id.clone()).or_insert_with(|| image(id, name, architecture)).clone()
    }

    pub(super) fn runs_on(&self, image_id: &str, architecture: &str) -> bool {
        self.images.get(image_id).is_none_or(|image| image.architecture == architecture)
    }
}
