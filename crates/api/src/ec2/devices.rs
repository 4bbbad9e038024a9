use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::schema::rule;

/// 1 to 59000Gi, 64000G, 58Ti or 64T.
const VOLUME_SIZE: &str = "^(([1-9][0-9]{0,3}|([1-4][0-9]|5[0-8])[0-9]{3}|59000)Gi\
                           |([1-9][0-9]{0,3}|([1-5][0-9]|6[0-3])[0-9]{3}|64000)G\
                           |([1-9]|[1-4][0-9]|5[0-8])Ti\
                           |([1-9]|[1-5][0-9]|6[0-4])T)$";

/// One disk of an instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlockDeviceMapping {
    /// Such as /dev/xvda.
    pub device_name: Option<String>,
    pub ebs: Option<BlockDevice>,
    /// Whether this disk holds the kubelet's folder, and so the node's ephemeral storage.
    #[serde(default)]
    pub root_volume: bool,
}

pub(super) fn mapping_rules(schema: &mut Schema) {
    rule(
        "self.filter(disk, has(disk.rootVolume) && disk.rootVolume).size() < 2",
        "at most one mapping can be the rootVolume",
    )(schema);
}

/// The EBS volume that is created with the instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = volume_rules)]
pub struct BlockDevice {
    pub delete_on_termination: Option<bool>,
    pub encrypted: Option<bool>,
    /// Provisioned operations a second.
    pub iops: Option<i64>,
    /// The KMS key to encrypt with: its id, alias or ARN.
    #[serde(rename = "kmsKeyID")]
    pub kms_key_id: Option<String>,
    /// The snapshot that the volume starts from.
    #[serde(rename = "snapshotID")]
    pub snapshot_id: Option<String>,
    /// Provisioned MiB a second.
    pub throughput: Option<i64>,
    /// How many MiB a second are loaded from the snapshot.
    #[schemars(range(min = 100, max = 300))]
    pub volume_initialization_rate: Option<i32>,
    /// A whole number of Gi, G, Ti or T.
    #[schemars(pattern(VOLUME_SIZE))]
    pub volume_size: Option<String>,
    #[schemars(extend("enum" = ["gp2", "gp3", "io1", "io2", "sc1", "st1", "standard"]))]
    pub volume_type: Option<String>,
}

fn volume_rules(schema: &mut Schema) {
    rule("has(self.volumeSize) || has(self.snapshotID)", "a volume needs volumeSize or snapshotID")(schema);
    rule(
        "!has(self.volumeInitializationRate) || has(self.snapshotID) && self.snapshotID.size() > 0",
        "volumeInitializationRate needs snapshotID",
    )(schema);
}

/// One network interface of an instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkInterface {
    #[schemars(range(min = 0))]
    pub network_card_index: i32,
    #[schemars(range(min = 0))]
    pub device_index: i32,
    #[schemars(extend("enum" = ["interface", "efa-only"]))]
    pub interface_type: String,
}

pub(super) fn interface_rules(schema: &mut Schema) {
    rule(
        "self.size() == 0 || self.exists(a, a.networkCardIndex == 0 && a.deviceIndex == 0 \
         && a.interfaceType == 'interface')",
        "device 0 of network card 0 must be listed, with the type interface",
    )(schema);
    rule(
        "self.all(a, self.exists_one(b, b.networkCardIndex == a.networkCardIndex && b.deviceIndex == a.deviceIndex))",
        "two interfaces have the same networkCardIndex and deviceIndex",
    )(schema);
    rule(
        "self.all(a, a.interfaceType != 'efa-only' \
         || self.exists_one(b, b.networkCardIndex == a.networkCardIndex && b.interfaceType == 'efa-only'))",
        "a network card can have only one efa-only interface",
    )(schema);
}

/// Access to the instance metadata service. The defaults keep it from pods that are off the host's network.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MetadataOptions {
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub http_endpoint: String,
    #[serde(rename = "httpProtocolIPv6")]
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub http_protocol_ipv6: String,
    /// How many network hops a session token may travel.
    #[schemars(range(min = 1, max = 64))]
    pub http_put_response_hop_limit: i64,
    /// Whether requests need a session token (IMDSv2).
    #[schemars(extend("enum" = ["required", "optional"]))]
    pub http_tokens: String,
}

impl Default for MetadataOptions {
    fn default() -> Self {
        Self {
            http_endpoint: "enabled".to_owned(),
            http_protocol_ipv6: "disabled".to_owned(),
            http_put_response_hop_limit: 1,
            http_tokens: "required".to_owned(),
        }
    }
}

/// The seconds for which security groups remember an idle connection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "has(self.tcpEstablishedTimeout) || has(self.udpStreamTimeout) || has(self.udpTimeout)",
    "set at least one timeout",
))]
pub struct ConnectionTracking {
    #[schemars(range(min = 60, max = 432_000))]
    pub tcp_established_timeout: Option<i32>,
    #[schemars(range(min = 60, max = 180))]
    pub udp_stream_timeout: Option<i32>,
    #[schemars(range(min = 30, max = 60))]
    pub udp_timeout: Option<i32>,
}

/// Processor features of the instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CpuOptions {
    /// Whether the instance can run virtual machines of its own.
    #[schemars(extend("enum" = ["enabled", "disabled"]))]
    pub nested_virtualization: Option<String>,
}
