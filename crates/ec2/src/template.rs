//! A node class with everything looked up, and its launch templates.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{CapacityType, Catalog, Claim, InstanceType};

use crate::images::{Ami, image_for};
use crate::options::EFA;
use crate::settings::{Invalid, Settings};
use crate::user_data::{ClusterFacts, user_data};
use crate::wire::{LaunchTemplate, Placement, PlacementGroup, ReservationTarget, ReservationUse, Subnet};
use crate::{digest, tags};

/// Karpenter's, so that either controller cleans up after the other.
pub const TEMPLATE_PREFIX: &str = "karpenter.k8s.aws/";
/// Nitro Isolation slots are served from an enclave.
const ENCLAVE_SLOTS: &str = "eks.amazonaws.com/nip-slots";

/// All that a launch needs to know of its class.
#[derive(Clone, Debug)]
pub struct ResolvedClass {
    pub settings: Arc<Settings>,
    pub cluster: ClusterFacts,
    pub hash: String,
    pub hash_version: &'static str,
    pub subnets: Vec<Subnet>,
    /// When EC2 counted the subnets' free addresses.
    pub subnets_read_at: Timestamp,
    pub security_group_ids: Vec<String>,
    pub images: Vec<Ami>,
    pub instance_profile: String,
    /// All that its selectors find, usable or not. `None` leaves reservations to EC2, as the feature gate can.
    pub reservation_ids: Option<BTreeSet<String>>,
    pub placement_group: Option<PlacementGroup>,
    pub catalog: Arc<Catalog>,
}

/// A template is named after its contents and never edited, so one that exists is right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedTemplate {
    pub name: String,
    pub contents: LaunchTemplate,
}

/// What all the templates of one launch have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Order {
    pub capacity_type: CapacityType,
    pub reservation: Option<ReservationTarget>,
    pub placement: Placement,
}

impl Order {
    pub const ON_DEMAND: Self = Self {
        capacity_type: CapacityType::OnDemand,
        reservation: None,
        placement: Placement { dedicated: false, group: None, partition: None },
    };
}

/// All that a template takes from an instance type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Boot<'a> {
    image: &'a Ami,
    max_pods: i64,
    efa_count: i32,
}

/// An instance gets EFA interfaces only if its class lists them or its pods ask for them.
pub(crate) fn has_efa(settings: &Settings, claim: &Claim) -> bool {
    !settings.launch.interfaces.is_empty() || claim.requests.get(EFA) > 0
}

impl ResolvedClass {
    pub(crate) fn boot(&self, claim: &Claim, kind: &InstanceType) -> Option<Boot<'_>> {
        let efa_count = if has_efa(&self.settings, claim) { kind.capacity.get(EFA) } else { 0 };
        Some(Boot {
            image: image_for(&self.images, &kind.labels)?,
            max_pods: kind.capacity.pods,
            // An overlay may claim any number.
            efa_count: u8::try_from(efa_count).unwrap_or(u8::MAX).into(),
        })
    }

    pub(crate) fn template(&self, claim: &Claim, order: &Order, boot: Boot<'_>) -> Result<NamedTemplate, Invalid> {
        let (settings, how) = (&*self.settings, order.capacity_type);
        let contents = LaunchTemplate {
            image_id: boot.image.id.clone(),
            instance_profile: self.instance_profile.clone(),
            user_data: user_data(settings, &self.cluster, claim, how, boot.max_pods, &boot.image.name)?,
            interfaces: settings.launch.interfaces(boot.efa_count),
            security_group_ids: self.security_group_ids.clone(),
            associate_public_ip: settings.associate_public_ip,
            ipv6: self.cluster.is_ipv6(),
            prefix_count: settings.launch.prefix_count,
            connection_tracking: settings.launch.connection_tracking,
            block_devices: settings.block_devices.clone(),
            metadata: settings.metadata.clone(),
            detailed_monitoring: settings.detailed_monitoring,
            nested_virtualization: settings.launch.nested_virtualization,
            enclave: claim.requests.get(ENCLAVE_SLOTS) > 0,
            placement: order.placement.clone(),
            reservation: match &order.reservation {
                Some(target) => ReservationUse::Only(target.clone()),
                // An instance that strayed into an open reservation would take room that plans count on.
                None if self.reservation_ids.is_some() => ReservationUse::Never,
                None => ReservationUse::Open,
            },
            tags: tags::for_launch(&settings.tags, &self.cluster.name, claim),
            spot: how == CapacityType::Spot,
        };
        // It holds nothing that JSON cannot.
        let hash = digest(&serde_json::to_vec(&contents).unwrap_or_default());
        Ok(NamedTemplate { name: format!("{TEMPLATE_PREFIX}{hash:032x}"), contents })
    }

    /// The templates of an earlier attempt, as far as the class would still make the same ones.
    pub fn templates_of(&self, claim: &Claim, attempt: &crate::Attempt) -> Vec<NamedTemplate> {
        let order = attempt.order();
        let remade = attempt.request().templates.iter().filter_map(|used| {
            let kind = self.catalog.type_named(&used.overrides.first()?.instance_type)?;
            let template = self.template(claim, &order, self.boot(claim, kind)?).ok()?;
            (template.name == used.name).then_some(template)
        });
        remade.collect()
    }
}
