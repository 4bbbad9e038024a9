//! A node class with everything looked up, and its launch templates.

use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{CapacityType, Catalog, Claim, InstanceType};

use crate::images::{Ami, image_for};
use crate::settings::{Invalid, Settings};
use crate::user_data::{ClusterFacts, user_data};
use crate::wire::{LaunchTemplate, Subnet};
use crate::{digest, tags};

/// Karpenter's, so that either controller cleans up after the other.
pub const TEMPLATE_PREFIX: &str = "karpenter.k8s.aws/";

/// All that a launch needs to know of its class.
#[derive(Clone, Debug)]
pub struct ResolvedClass {
    pub settings: Arc<Settings>,
    pub cluster: ClusterFacts,
    pub hash: String,
    pub subnets: Vec<Subnet>,
    /// When EC2 counted the subnets' free addresses.
    pub subnets_read_at: Timestamp,
    pub security_group_ids: Vec<String>,
    pub images: Vec<Ami>,
    pub instance_profile: String,
    pub catalog: Arc<Catalog>,
}

/// A template is named after its contents and never edited, so one that exists is right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedTemplate {
    pub name: String,
    pub contents: LaunchTemplate,
}

/// All that a template takes from an instance type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Boot<'a> {
    image_id: &'a str,
    max_pods: i64,
}

impl ResolvedClass {
    pub(crate) fn boot(&self, kind: &InstanceType) -> Option<Boot<'_>> {
        Some(Boot { image_id: &image_for(&self.images, &kind.labels)?.id, max_pods: kind.capacity.pods })
    }

    pub(crate) fn template(&self, claim: &Claim, how: CapacityType, boot: Boot<'_>) -> Result<NamedTemplate, Invalid> {
        let settings = &*self.settings;
        let contents = LaunchTemplate {
            image_id: boot.image_id.to_owned(),
            instance_profile: self.instance_profile.clone(),
            user_data: user_data(settings, &self.cluster, claim, how, boot.max_pods)?,
            security_group_ids: self.security_group_ids.clone(),
            associate_public_ip: settings.associate_public_ip,
            block_devices: settings.block_devices.clone(),
            metadata: settings.metadata.clone(),
            detailed_monitoring: settings.detailed_monitoring,
            tags: tags::for_launch(&settings.tags, &self.cluster.name, claim),
            spot: how == CapacityType::Spot,
        };
        // It holds nothing that JSON cannot.
        let hash = digest(&serde_json::to_vec(&contents).unwrap_or_default());
        Ok(NamedTemplate { name: format!("{TEMPLATE_PREFIX}{hash:032x}"), contents })
    }

    /// The templates of an earlier attempt, as far as the class would still make the same ones.
    pub fn templates_of(&self, claim: &Claim, attempt: &crate::Attempt) -> Vec<NamedTemplate> {
        let request = attempt.request();
        let remade = request.templates.iter().filter_map(|used| {
            let kind = self.catalog.type_named(&used.overrides.first()?.instance_type)?;
            let template = self.template(claim, request.capacity_type, self.boot(kind)?).ok()?;
            (template.name == used.name).then_some(template)
        });
        remade.collect()
    }
}
