//! The launch record: the exact request that EC2 may have received, kept on the claim until its outcome is.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tenon_model::{CapacityType, InstanceType, Labels, Symbol, keys};

use crate::options::EFA;
use crate::tags;
use crate::template::Order;
use crate::wire::{Filter, FleetOverride, FleetRequest, FleetTemplate, Placement, ReservationTarget, Tags};

/// Format 2 adds the [`Extras`]. A record with none is of format 1, so that a release that knows no other replays it.
const FORMAT: u64 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub(crate) request: FleetRequest,
    pub(crate) made_at: Timestamp,
    pub(crate) instance_profile: String,
    pub(crate) class_hash: String,
    pub(crate) class_hash_version: String,
    pub(crate) placement: Placement,
    /// Its placement group has, whether or not the attempt chose one.
    pub(crate) has_partitions: bool,
    pub(crate) has_efa: bool,
    /// The annotations that say which kinds of NodeOverlay it went by.
    pub(crate) overlay_marks: Labels,
}

#[derive(Debug, thiserror::Error)]
pub enum AttemptError {
    #[error("the launch record has format {0}, and this release of Tenon reads formats up to {FORMAT}")]
    Format(u64),
    #[error("the launch record is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the launch record is malformed: it refers to subnet {0}, which it does not list")]
    Subnet(usize),
}

/// A stored format: every later release must read it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    v: u64,
    token: String,
    at: Timestamp,
    capacity_type: CapacityType,
    profile: String,
    class_hash: String,
    class_hash_version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    context: Option<String>,
    tags: Tags,
    /// Ids and zones.
    subnets: Vec<(String, Symbol)>,
    templates: Vec<StoredTemplate>,
    #[serde(flatten)]
    extras: Extras,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Extras {
    #[serde(skip_serializing_if = "Option::is_none")]
    reservation: Option<ReservationTarget>,
    #[serde(skip_serializing_if = "Placement::is_default")]
    placement: Placement,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_partitions: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    efa: bool,
    /// Of all the overrides, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ranks: Vec<u32>,
    #[serde(skip_serializing_if = "Tags::is_empty")]
    annotations: Tags,
}

#[derive(Serialize, Deserialize)]
struct StoredTemplate {
    name: String,
    image: String,
    /// The overrides in order: each instance type, with indexes into the subnets.
    types: Vec<(Symbol, Vec<usize>)>,
}

impl Attempt {
    pub fn request(&self) -> &FleetRequest {
        &self.request
    }

    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// For DescribeInstances: the instance that this attempt launched, if it did.
    pub fn instance_filter(&self) -> Filter {
        Filter::new(format!("tag:{}", tags::CLIENT_TOKEN), [&self.request.client_token])
    }

    /// What the claim records of its class as it was when the attempt was made.
    pub fn annotations(&self) -> Labels {
        Labels::from_iter([
            (keys::CLASS_HASH, &self.class_hash),
            (keys::CLASS_HASH_VERSION, &self.class_hash_version),
            (keys::INSTANCE_PROFILE_NAME, &self.instance_profile),
        ])
        .merged(&self.overlay_marks)
    }

    pub(crate) fn order(&self) -> Order {
        let FleetRequest { capacity_type, reservation, .. } = &self.request;
        Order { capacity_type: *capacity_type, reservation: reservation.clone(), placement: self.placement.clone() }
    }

    /// Only DescribeInstances tells which partition EC2 chose.
    pub fn leaves_partition_to_ec2(&self) -> bool {
        self.has_partitions && self.placement.partition.is_none()
    }

    /// Those of its reservation, tenancy and placement group. `partition` is the one that EC2 chose, if it did.
    pub fn labels(&self, partition: Option<u8>) -> Labels {
        let placement = Placement { partition: self.placement.partition.or(partition), ..self.placement.clone() };
        placement.labels().merged(&self.request.reservation.as_ref().map(ReservationTarget::labels).unwrap_or_default())
    }

    /// The type without the EFA interfaces that it could have had and was not given.
    pub fn as_launched(&self, mut kind: InstanceType) -> InstanceType {
        if !self.has_efa {
            kind.capacity.set(EFA, 0);
            kind.allocatable.set(EFA, 0);
        }
        kind
    }

    pub fn encode(&self) -> String {
        let Self { request, made_at, instance_profile, class_hash, class_hash_version, .. } = self.clone();
        let extras = Extras {
            reservation: request.reservation,
            placement: self.placement.clone(),
            has_partitions: self.has_partitions,
            efa: self.has_efa,
            ranks: request.templates.iter().flat_map(|one| &one.overrides).filter_map(|place| place.rank).collect(),
            annotations: self.overlay_marks.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
        };
        let mut subnets = Vec::new();
        let mut templates = Vec::new();
        for FleetTemplate { name, image_id, overrides } in request.templates {
            let mut types: Vec<(Symbol, Vec<usize>)> = Vec::new();
            for FleetOverride { instance_type, subnet_id, zone, .. } in overrides {
                let subnet = (subnet_id, zone);
                let index = subnets.iter().position(|known| *known == subnet).unwrap_or(subnets.len());
                if index == subnets.len() {
                    subnets.push(subnet);
                }
                match types.last_mut() {
                    Some((last, indexes)) if *last == instance_type => indexes.push(index),
                    _ => types.push((instance_type, vec![index])),
                }
            }
            templates.push(StoredTemplate { name, image: image_id, types });
        }
        let record = Record {
            v: if extras == Extras::default() { 1 } else { FORMAT },
            token: request.client_token,
            at: made_at,
            capacity_type: request.capacity_type,
            profile: instance_profile,
            class_hash,
            class_hash_version,
            context: request.context,
            tags: request.tags,
            subnets,
            templates,
            extras,
        };
        // It holds nothing that JSON cannot.
        serde_json::to_string(&record).unwrap_or_default()
    }

    pub fn decode(text: &str) -> Result<Self, AttemptError> {
        #[derive(Deserialize)]
        struct Versioned {
            v: u64,
        }
        let Versioned { v } = serde_json::from_str(text)?;
        if !(1..=FORMAT).contains(&v) {
            return Err(AttemptError::Format(v));
        }
        let record: Record = serde_json::from_str(text)?;
        let (mut templates, mut ranks) = (Vec::new(), record.extras.ranks.into_iter());
        for StoredTemplate { name, image, types } in record.templates {
            let mut overrides = Vec::new();
            for (instance_type, indexes) in types {
                for index in indexes {
                    let (subnet_id, zone) = record.subnets.get(index).cloned().ok_or(AttemptError::Subnet(index))?;
                    let (instance_type, rank) = (instance_type.clone(), ranks.next());
                    overrides.push(FleetOverride { instance_type, subnet_id, zone, rank });
                }
            }
            templates.push(FleetTemplate { name, image_id: image, overrides });
        }
        Ok(Self {
            request: FleetRequest {
                client_token: record.token,
                capacity_type: record.capacity_type,
                reservation: record.extras.reservation,
                templates,
                tags: record.tags,
                context: record.context,
            },
            made_at: record.at,
            instance_profile: record.profile,
            class_hash: record.class_hash,
            class_hash_version: record.class_hash_version,
            placement: record.extras.placement,
            has_partitions: record.extras.has_partitions,
            has_efa: record.extras.efa,
            overlay_marks: record.extras.annotations.iter().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::ReservationKind;

    const STORED: &str = concat!(
        r#"{"v":1,"token":"uid-7","at":"2026-08-01T12:00:00Z","capacityType":"on-demand","profile":"demo_1","#,
        r#""classHash":"42","classHashVersion":"v5","context":"ctx","tags":{"team":"a\"b"},"#,
        r#""subnets":[["subnet-a","a"],["subnet-b","b"]],"templates":[{"name":"karpenter.k8s.aws/1","image":"ami-1","#,
        r#""types":[["m5.large",[0,1]],["c5.large",[1]],["m5.large",[0]]]}]}"#,
    );

    fn plain() -> Attempt {
        let places = [("m5.large", "a"), ("m5.large", "b"), ("c5.large", "b"), ("m5.large", "a")];
        let overrides = places.map(|(name, zone)| FleetOverride {
            instance_type: name.into(),
            subnet_id: format!("subnet-{zone}"),
            zone: zone.into(),
            rank: None,
        });
        let template =
            FleetTemplate { name: "karpenter.k8s.aws/1".into(), image_id: "ami-1".into(), overrides: overrides.into() };
        Attempt {
            request: FleetRequest {
                client_token: "uid-7".into(),
                capacity_type: CapacityType::OnDemand,
                reservation: None,
                templates: vec![template],
                tags: [("team".into(), "a\"b".into())].into(),
                context: Some("ctx".into()),
            },
            made_at: "2026-08-01T12:00:00Z".parse().unwrap(),
            instance_profile: "demo_1".into(),
            class_hash: "42".into(),
            class_hash_version: "v5".into(),
            placement: Placement::default(),
            has_partitions: false,
            has_efa: false,
            overlay_marks: Labels::default(),
        }
    }

    #[test]
    fn format_one_never_changes() {
        assert_eq!(plain().encode(), STORED);
        assert_eq!(Attempt::decode(STORED).unwrap(), plain());
    }

    #[test]
    fn format_two_never_changes() {
        let mut attempt = Attempt {
            placement: Placement { dedicated: true, group: Some("pg-1".into()), partition: Some(3) },
            has_partitions: true,
            has_efa: true,
            overlay_marks: Labels::from_iter([("mark", "true")]),
            ..plain()
        };
        attempt.request.reservation = Some(ReservationTarget { id: "cr-1".into(), kind: ReservationKind::Block });
        for (place, rank) in attempt.request.templates[0].overrides.iter_mut().zip([2, 0, 1, 1]) {
            place.rank = Some(rank);
        }
        let extras = concat!(
            r#"]}],"reservation":{"id":"cr-1","kind":"block"},"#,
            r#""placement":{"dedicated":true,"group":"pg-1","partition":3},"hasPartitions":true,"efa":true,"#,
            r#""ranks":[2,0,1,1],"annotations":{"mark":"true"}}"#,
        );
        let stored = STORED.replace(r#""v":1"#, r#""v":2"#).replace("]}]}", extras);
        assert_eq!(attempt.encode(), stored);
        assert_eq!(Attempt::decode(&stored).unwrap(), attempt);
    }

    #[test]
    fn a_record_that_cannot_be_replayed_says_why() {
        let error = |text: &str| Attempt::decode(text).unwrap_err().to_string();
        let newer = "the launch record has format 3, and this release of Tenon reads formats up to 2";
        assert_eq!(error(r#"{"v":3,"token":[]}"#), newer);
        assert!(error(&STORED.replace("[0,1]", "[0,9]")).contains("subnet 9"));
        assert!(error("").starts_with("the launch record is malformed"));
    }
}
