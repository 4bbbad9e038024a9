use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use tenon_actors::{Config, LeaseConfig};
use tenon_cluster::RateLimit;
use tracing::Level;

use super::feature_gates::FeatureGates;
use super::values::{self, Switch};
use super::{Tuning, Unused};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum CloudChoice {
    #[cfg(feature = "aws")]
    Aws,
    Simulated,
}

impl CloudChoice {
    fn parse(text: &str) -> Result<Self, &'static str> {
        Self::from_str(text, false).map_err(|_| {
            if cfg!(feature = "aws") {
                "use aws or simulated"
            } else {
                "only simulated is allowed, as this binary was built without the aws feature"
            }
        })
    }
}

// Every setting of the controller.
#[derive(Args, Clone, Debug)]
pub struct Settings {
    /// The EKS cluster's name
    #[arg(long, env, value_parser = values::cluster_name)]
    cluster_name: Option<String>,
    /// The API server's URL as nodes reach it [default: ask EKS]
    #[arg(long, env, value_parser = values::url)]
    cluster_endpoint: Option<String>,
    /// The certificates that nodes trust the API server by, in base64 [default: the controller's own]
    #[arg(long, env, value_parser = values::base64)]
    cluster_ca_bundle: Option<String>,
    /// Where nodes come from: aws or simulated [default: aws]
    #[arg(long, env = "TENON_CLOUD", value_parser = CloudChoice::parse)]
    cloud: Option<CloudChoice>,
    /// Ask EKS for the Kubernetes version, rather than the API server
    #[arg(long, env, switch = false)]
    eks_control_plane: bool,
    /// Do not call the Pricing API
    #[arg(long, env, switch = false)]
    isolated_vpc: bool,
    /// The name of the SQS queue that gets EC2's interruption notices
    #[arg(long, env)]
    interruption_queue: Option<String>,
    /// The fraction of an instance's memory that its kernel and hypervisor keep
    #[arg(long, env, default_value = "0.075", value_parser = values::fraction, allow_negative_numbers = true)]
    vm_memory_overhead_percent: f64,
    /// Network interfaces of each node that hold no pods
    #[arg(long, env, default_value = "0", value_parser = values::count, allow_negative_numbers = true)]
    reserved_enis: u32,
    /// How often to look up AMIs
    #[arg(long, env, default_value = "1m", value_parser = values::refresh_interval)]
    ami_refresh_interval: Duration,
    /// How often to look up subnets
    #[arg(long, env, default_value = "1m", value_parser = values::refresh_interval)]
    subnet_refresh_interval: Duration,
    /// Plan once no pod has become pending for this long
    #[arg(long, env, default_value = "1s", value_parser = values::duration)]
    batch_idle_duration: Duration,
    /// Plan at the latest this long after a pod becomes pending
    #[arg(long, env, default_value = "10s", value_parser = values::duration)]
    batch_max_duration: Duration,
    /// How long one plan may search before it settles for the best so far
    #[arg(long, env = "TENON_PLANNING_DEADLINE", default_value = "10s", value_parser = values::duration)]
    planning_deadline: Duration,
    #[command(flatten)]
    tuning: Tuning,

    /// Act without holding the Lease, which is safe only with a single replica
    #[arg(long, env, switch = false)]
    disable_leader_election: bool,
    /// The Lease's name
    #[arg(long, env, default_value = "karpenter-leader-election", value_parser = values::object_name)]
    leader_election_name: String,
    /// The Lease's namespace [default: the pod's]
    #[arg(long, env, value_parser = values::object_name)]
    leader_election_namespace: Option<String>,
    /// Requests a second to the API server
    #[arg(long, env, default_value = "200", value_parser = values::positive)]
    kube_client_qps: NonZeroU32,
    /// Requests to the API server that may go at once
    #[arg(long, env, default_value = "300", value_parser = values::positive)]
    kube_client_burst: NonZeroU32,

    /// The port of /metrics
    #[arg(long, env, default_value = "8080", value_parser = values::port)]
    pub metrics_port: u16,
    /// The port of /healthz and /readyz
    #[arg(long, env, default_value = "8081", value_parser = values::port)]
    pub health_probe_port: u16,
    /// The address of both ports [default: every IPv4 and IPv6 address]
    #[arg(long, env = "TENON_BIND_ADDRESS", value_parser = values::address)]
    pub bind_address: Option<IpAddr>,
    /// The least severe messages to log
    #[arg(long, env, default_value = "info")]
    #[arg(value_parser = PossibleValuesParser::new(["debug", "info", "warn", "error"]).try_map(|name| name.parse::<Level>()))]
    pub log_level: Level,
    /// Where logs go: stdout, stderr or files, separated by commas
    #[arg(long, env, default_value = "stdout", value_delimiter = ',')]
    pub log_output_paths: Vec<String>,
    /// Where a failure to write a log is reported
    #[arg(long, env, default_value = "stderr", value_delimiter = ',')]
    pub log_error_output_paths: Vec<String>,

    #[command(flatten)]
    absent: AbsentFeatures,
}

// Karpenter's settings for what Tenon does not do. A value that asks for such a thing is refused, unless Karpenter's
// chart or defaults give it.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Accepted for compatibility")]
struct AbsentFeatures {
    /// Name=bool pairs; only ReservedCapacity may be on
    #[arg(long, env)]
    feature_gates: Option<FeatureGates>,
    /// A pool that sets minValues is not Ready
    #[arg(long, env, default_value = "Strict", value_parser = ["Strict"])]
    min_values_policy: String,
    /// Must be true
    #[arg(long, env, fixed_switch(true, "DRA simulation"))]
    ignore_dra_requests: bool,
    /// Must be false
    #[arg(long, env, fixed_switch(false, "zonal shift"))]
    enable_zonal_shift: bool,
    /// Must be false
    #[arg(long, env, fixed_switch(false, "Go's profiler"))]
    enable_profiling: bool,
    /// No dry run is made either way
    #[arg(long, env, switch = false)]
    disable_dry_run: bool,
    /// There are no metrics of single nodes or pods either way
    #[arg(long, env, switch = false)]
    disable_cluster_state_observability: bool,
    /// A standby watches the cluster either way
    #[arg(long, env, switch = true)]
    disable_controller_warmup: bool,
    /// Not used
    #[arg(long, env)]
    karpenter_service: Option<String>,
    /// Not used
    #[arg(long, env, value_parser = values::integer, allow_negative_numbers = true)]
    memory_limit: Option<i64>,
    /// Not used
    #[arg(long, env, value_parser = values::integer, allow_negative_numbers = true)]
    cpu_requests: Option<i64>,
}

impl AbsentFeatures {
    fn unused(&self) -> Vec<Unused> {
        let harmless = [
            (!self.disable_dry_run, "DISABLE_DRY_RUN=false", "node classes are not checked by dry runs"),
            (
                !self.disable_cluster_state_observability,
                "DISABLE_CLUSTER_STATE_OBSERVABILITY=false",
                "there are no metrics of single nodes or pods",
            ),
            (self.disable_controller_warmup, "DISABLE_CONTROLLER_WARMUP=true", "a standby always watches the cluster"),
            (self.karpenter_service.is_some(), "KARPENTER_SERVICE", "there is no webhook"),
            (self.memory_limit.is_some(), "MEMORY_LIMIT", "there is no garbage collector to tune"),
            (self.cpu_requests.is_some(), "CPU_REQUESTS", "the number of threads does not depend on it"),
        ];
        let harmless = harmless.into_iter().filter(|(applies, ..)| *applies);
        let harmless = harmless.map(|(_, setting, because)| Unused::harmless(setting, because));
        self.feature_gates.clone().unwrap_or_default().unused().chain(harmless).collect()
    }
}

impl Settings {
    pub fn cluster_name(&self) -> anyhow::Result<&str> {
        let missing = || anyhow::anyhow!("CLUSTER_NAME (--cluster-name) is required: use the EKS cluster's name");
        self.cluster_name.as_deref().ok_or_else(missing)
    }

    pub fn cloud(&self) -> anyhow::Result<CloudChoice> {
        let choice = self.cloud.map_or_else(|| CloudChoice::parse("aws"), Ok);
        choice.map_err(|allowed| anyhow::anyhow!("TENON_CLOUD (--cloud) defaults to aws, but {allowed}"))
    }

    pub fn rate_limit(&self) -> RateLimit {
        RateLimit { per_second: self.kube_client_qps, burst: self.kube_client_burst }
    }

    pub fn unused(&self) -> impl Iterator<Item = Unused> {
        self.absent.unused().into_iter()
    }

    /// `identity` holds the Lease, which is in `own_namespace` unless a setting says otherwise.
    pub fn config(&self, own_namespace: &str, identity: String) -> anyhow::Result<Config> {
        let lease = LeaseConfig {
            namespace: self.leader_election_namespace.as_deref().unwrap_or(own_namespace).into(),
            name: self.leader_election_name.clone(),
            identity,
        };
        let mut config = Config {
            cluster_endpoint: self.cluster_endpoint.clone(),
            cluster_ca_bundle: self.cluster_ca_bundle.clone(),
            eks_control_plane: self.eks_control_plane,
            isolated_vpc: self.isolated_vpc,
            interruption_queue: self.interruption_queue.clone().filter(|name| !name.is_empty()),
            vm_memory_overhead: self.vm_memory_overhead_percent,
            reserved_enis: self.reserved_enis,
            ami_refresh: self.ami_refresh_interval,
            subnet_refresh: self.subnet_refresh_interval,
            batch_idle: self.batch_idle_duration,
            batch_max: self.batch_max_duration,
            planning_deadline: self.planning_deadline,
            lease: (!self.disable_leader_election).then_some(lease),
            seed: fastrand::u64(..),
            ..Config::new(self.cluster_name()?)
        };
        self.tuning.apply(&mut config);
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};
    use tenon_actors::ActorName;

    use super::*;

    /// From flags alone, whatever the environment of the test holds.
    fn settings(flags: &str) -> Settings {
        let command = Settings::augment_args(Command::new("tenon")).mut_args(|arg| arg.env(None));
        let words = ["tenon", "--cluster-name=demo"].into_iter().chain(flags.split_whitespace());
        Settings::from_arg_matches(&command.try_get_matches_from(words).unwrap()).unwrap()
    }

    fn config(flags: &str) -> Config {
        settings(flags).config("own", "me".into()).unwrap()
    }

    fn unused(flags: &str) -> Vec<String> {
        settings(flags).unused().map(|unused| unused.setting).collect()
    }

    #[test]
    fn the_defaults_are_the_actors_own() {
        let (parsed, plain) = (config(""), Config::new("demo"));
        for actor in ActorName::ALL {
            assert_eq!(parsed.mailbox_capacity(actor), plain.mailbox_capacity(actor));
        }
        let rest = Config { lease: None, seed: 0, mailbox_capacities: [].into(), ..parsed };
        assert_eq!(format!("{rest:?}"), format!("{plain:?}"));
    }

    #[test]
    fn each_setting_reaches_its_own_field() {
        let config = config(
            "--cluster-endpoint=https://api.example.com --cluster-ca-bundle=cGVt --isolated-vpc --reserved-enis=2
             --vm-memory-overhead-percent=0.1 --ami-refresh-interval=2m --subnet-refresh-interval=3m
             --interruption-queue=q --batch-idle-duration=4s --batch-max-duration=6s --settle-time=7s --late-item-timeout=8s
             --ignored-resource-requests=a/* --ignored-node-selector-requirements=b/* --pools-mailbox-capacity=9
             --preference-policy=Ignore --planning-deadline=11s --scheduler-hints=false",
        );
        assert_eq!(config.cluster_endpoint.as_deref(), Some("https://api.example.com"));
        assert_eq!(config.cluster_ca_bundle.as_deref(), Some("cGVt"));
        assert_eq!(config.interruption_queue.as_deref(), Some("q"));
        assert_eq!((config.isolated_vpc, config.eks_control_plane), (true, false));
        assert_eq!((config.reserved_enis, config.vm_memory_overhead), (2, 0.1));
        let Config { ami_refresh, subnet_refresh, batch_idle, batch_max, settle, late_item_timeout, .. } = config;
        let durations = [ami_refresh, subnet_refresh, batch_idle, batch_max, settle, late_item_timeout];
        assert_eq!(durations.map(|duration| duration.as_secs()), [120, 180, 4, 6, 7, 8]);
        assert!(config.late_items.resources.matches("a/x") && config.late_items.labels.matches("b/x"));
        assert_eq!(config.mailbox_capacity(ActorName::Pools), 9);
        assert!(config.ignores_preferences && !config.scheduler_hints);
        assert_eq!(config.planning_deadline.as_secs(), 11);
    }

    #[test]
    fn the_lease_is_karpenters_in_the_pods_namespace_unless_told_otherwise() {
        let place = |flags| config(flags).lease.map(|lease| format!("{}/{}", lease.namespace, lease.name));
        assert_eq!(place("").unwrap(), "own/karpenter-leader-election");
        assert_eq!(place("--leader-election-namespace=a --leader-election-name=b").unwrap(), "a/b");
        assert_eq!(place("--disable-leader-election"), None);
        assert!(place("--disable-leader-election=false").is_some());
    }

    #[test]
    fn only_values_that_ask_for_something_absent_are_listed_as_unused() {
        let as_tenon_behaves =
            "--disable-dry-run --disable-cluster-state-observability --disable-controller-warmup=false";
        assert_eq!(unused(as_tenon_behaves), ["FEATURE_GATES ReservedCapacity=true"]);
        let flags = "--feature-gates=ReservedCapacity=false,Drift=true --memory-limit -1";
        assert_eq!(unused(&format!("{as_tenon_behaves} {flags}")), ["FEATURE_GATES Drift", "MEMORY_LIMIT"]);
    }
}
