//! The launch record: the exact request that EC2 may have received, kept on the claim until its outcome is.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tenon_model::{CapacityType, Labels, Symbol, keys};

use crate::tags;
use crate::wire::{Filter, FleetOverride, FleetRequest, FleetTemplate, Tags};

const FORMAT: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub(crate) request: FleetRequest,
    pub(crate) made_at: Timestamp,
    pub(crate) instance_profile: String,
    pub(crate) class_hash: String,
    pub(crate) class_hash_version: String,
}

#[derive(Debug, thiserror::Error)]
pub enum AttemptError {
    #[error("the launch record has format {0}, and this release of Tenon reads format {FORMAT}")]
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
    }

    pub fn encode(&self) -> String {
        let Self { request, made_at, instance_profile, class_hash, class_hash_version } = self.clone();
        let mut subnets = Vec::new();
        let mut templates = Vec::new();
        for FleetTemplate { name, image_id, overrides } in request.templates {
            let mut types: Vec<(Symbol, Vec<usize>)> = Vec::new();
            for FleetOverride { instance_type, subnet_id, zone } in overrides {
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
            v: FORMAT,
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
        if v != FORMAT {
            return Err(AttemptError::Format(v));
        }
        let record: Record = serde_json::from_str(text)?;
        let mut templates = Vec::new();
        for StoredTemplate { name, image, types } in record.templates {
            let mut overrides = Vec::new();
            for (instance_type, indexes) in types {
                for index in indexes {
                    let (subnet_id, zone) = record.subnets.get(index).cloned().ok_or(AttemptError::Subnet(index))?;
                    overrides.push(FleetOverride { instance_type: instance_type.clone(), subnet_id, zone });
                }
            }
            templates.push(FleetTemplate { name, image_id: image, overrides });
        }
        Ok(Self {
            request: FleetRequest {
                client_token: record.token,
                capacity_type: record.capacity_type,
                templates,
                tags: record.tags,
                context: record.context,
            },
            made_at: record.at,
            instance_profile: record.profile,
            class_hash: record.class_hash,
            class_hash_version: record.class_hash_version,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = concat!(
        r#"{"v":1,"token":"uid-7","at":"2026-08-01T12:00:00Z","capacityType":"on-demand","profile":"demo_1","#,
        r#""classHash":"42","classHashVersion":"v5","context":"ctx","tags":{"team":"a\"b"},"#,
        r#""subnets":[["subnet-a","a"],["subnet-b","b"]],"templates":[{"name":"karpenter.k8s.aws/1","image":"ami-1","#,
        r#""types":[["m5.large",[0,1]],["c5.large",[1]],["m5.large",[0]]]}]}"#,
    );

    #[test]
    fn format_one_never_changes() {
        let places = [("m5.large", "a"), ("m5.large", "b"), ("c5.large", "b"), ("m5.large", "a")];
        let overrides = places.map(|(name, zone)| FleetOverride {
            instance_type: name.into(),
            subnet_id: format!("subnet-{zone}"),
            zone: zone.into(),
        });
        let template =
            FleetTemplate { name: "karpenter.k8s.aws/1".into(), image_id: "ami-1".into(), overrides: overrides.into() };
        let attempt = Attempt {
            request: FleetRequest {
                client_token: "uid-7".into(),
                capacity_type: CapacityType::OnDemand,
                templates: vec![template],
                tags: [("team".into(), "a\"b".into())].into(),
                context: Some("ctx".into()),
            },
            made_at: "2026-08-01T12:00:00Z".parse().unwrap(),
            instance_profile: "demo_1".into(),
            class_hash: "42".into(),
            class_hash_version: "v5".into(),
        };
        assert_eq!(attempt.encode(), STORED);
        assert_eq!(Attempt::decode(STORED).unwrap(), attempt);
    }

    #[test]
    fn a_record_that_cannot_be_replayed_says_why() {
        let error = |text: &str| Attempt::decode(text).unwrap_err().to_string();
        let newer = "the launch record has format 2, and this release of Tenon reads format 1";
        assert_eq!(error(r#"{"v":2,"token":[]}"#), newer);
        assert!(error(&STORED.replace("[0,1]", "[0,9]")).contains("subnet 9"));
        assert!(error("").starts_with("the launch record is malformed"));
    }
}
