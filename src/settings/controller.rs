use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use tenon_actors::{Config, LeaseConfig};
use tenon_cluster::RateLimit;
use tracing::Level;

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
    /// Leave alone a zone that Application Recovery Controller has shifted the cluster away from
    #[arg(long, env, switch = false)]
    enable_zonal_shift: bool,
    /// Do not try each node class's launch permissions in advance
    #[arg(long, env, switch = false)]
    disable_dry_run: bool,
    /// Only say what Tenon would do: take no Lease, and write nothing to the cluster or to AWS
    #[arg(long, env = "TENON_SHADOW", switch = false)]
    shadow: bool,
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
    #[arg(long, env, default_value = "200", value_parser = values::client_limit::<5>, allow_negative_numbers = true)]
    kube_client_qps: NonZeroU32,
    /// Requests to the API server that may go at once
    #[arg(long, env, default_value = "300", value_parser = values::client_limit::<10>, allow_negative_numbers = true)]
    kube_client_burst: NonZeroU32,

    /// Export no metrics of single nodes, pods or conditions
    #[arg(long, env, switch = false)]
    disable_cluster_state_observability: bool,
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
    #[arg(long, env, default_value = "stdout", value_delimiter = ',', value_parser = values::log_path)]
    pub log_output_paths: Vec<String>,
    /// Where a failure to write a log is reported
    #[arg(long, env, default_value = "stderr", value_delimiter = ',', value_parser = values::log_path)]
    pub log_error_output_paths: Vec<String>,

    #[command(flatten)]
    go_runtime: GoRuntime,
}

// Karpenter's settings for its Go runtime and libraries. None changes what becomes of a node, so none is refused.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Accepted for compatibility")]
struct GoRuntime {
    /// There is no profiler either way
    #[arg(long, env, switch = false)]
    enable_profiling: bool,
    /// A standby watches the cluster either way
    #[arg(long, env, switch = true)]
    disable_controller_warmup: bool,
    /// Not used
    #[arg(long, env)]
    karpenter_service: Option<String>,
    /// Not used
    #[arg(long, env, allow_negative_numbers = true)]
    memory_limit: Option<String>,
    /// Not used
    #[arg(long, env, allow_negative_numbers = true)]
    cpu_requests: Option<String>,
}

impl GoRuntime {
    fn unused(&self) -> impl Iterator<Item = Unused> {
        let harmless = [
            (self.disable_controller_warmup, "DISABLE_CONTROLLER_WARMUP=true", "a standby always watches the cluster"),
            (self.karpenter_service.is_some(), "KARPENTER_SERVICE", "there is no webhook"),
            (self.memory_limit.is_some(), "MEMORY_LIMIT", "there is no garbage collector to tune"),
            (self.cpu_requests.is_some(), "CPU_REQUESTS", "the number of threads does not depend on it"),
        ];
        let harmless = harmless.into_iter().filter(|(applies, ..)| *applies);
        let profiling =
            self.enable_profiling.then(|| Unused::important("ENABLE_PROFILING=true", "/debug/pprof is Go's profiler"));
        harmless.map(|(_, setting, because)| Unused::harmless(setting, because)).chain(profiling)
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
        let in_shadow = [
            self.interruption_queue().map(|_| {
                Unused::harmless(
                    "INTERRUPTION_QUEUE",
                    "a notice that a shadow read would be hidden from the controller",
                )
            }),
            self.enable_zonal_shift
                .then(|| Unused::important("ENABLE_ZONAL_SHIFT=true", "a shadow takes every zone to be in service")),
            self.eks_control_plane
                .then(|| Unused::harmless("EKS_CONTROL_PLANE=true", "a shadow asks the API server for its version")),
            (self.planning_deadline != Config::new("").planning_deadline)
                .then(|| Unused::harmless("TENON_PLANNING_DEADLINE", "a shadow's plans are bounded by rounds")),
        ];
        self.go_runtime.unused().chain(in_shadow.into_iter().flatten().filter(|_| self.shadow))
    }

    fn interruption_queue(&self) -> Option<String> {
        self.interruption_queue.clone().filter(|name| !name.is_empty())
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
            interruption_queue: self.interruption_queue().filter(|_| !self.shadow),
            zonal_shift: self.enable_zonal_shift,
            dry_run: !self.disable_dry_run,
            observes_cluster_state: !self.disable_cluster_state_observability,
            shadow: self.shadow,
            ami_refresh: self.ami_refresh_interval,
            subnet_refresh: self.subnet_refresh_interval,
            batch_idle: self.batch_idle_duration,
            batch_max: self.batch_max_duration,
            planning_deadline: self.planning_deadline,
            lease: (!self.disable_leader_election && !self.shadow).then_some(lease),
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
    fn each_switch_and_policy_moves_its_own_field_and_no_other() {
        let moved = |flag| {
            let it = config(flag);
            [
                it.zonal_shift,
                !it.dry_run,
                !it.observes_cluster_state,
                it.shadow,
                it.relaxes_min_values,
                it.gates.node_repair,
            ]
        };
        let flags = [
            "--enable-zonal-shift",
            "--disable-dry-run",
            "--disable-cluster-state-observability",
            "--shadow",
            "--min-values-policy=BestEffort",
            "--feature-gates=NodeRepair=true",
        ];
        for flag in flags {
            assert_eq!(moved(flag), flags.map(|other| other == flag), "{flag}");
        }
    }

    #[test]
    fn a_shadow_takes_neither_the_lease_nor_the_notices() {
        let flags = "--shadow --interruption-queue=q --disable-controller-warmup=false";
        assert!(config(flags).lease.is_none() && config(flags).interruption_queue.is_none());
        assert_eq!(unused(flags), ["INTERRUPTION_QUEUE"]);
    }

    #[test]
    fn a_shadow_names_the_settings_that_its_plans_do_not_follow() {
        let flags = "--enable-zonal-shift --eks-control-plane --planning-deadline=1s --disable-controller-warmup=false";
        let named = ["ENABLE_ZONAL_SHIFT=true", "EKS_CONTROL_PLANE=true", "TENON_PLANNING_DEADLINE"];
        assert_eq!(unused(&format!("--shadow {flags}")), named);
        assert_eq!(unused(flags), [""; 0]);
    }

    #[test]
    fn limits_and_log_paths_are_read_as_karpenter_reads_them() {
        let limits = |flags| {
            let RateLimit { per_second, burst } = settings(flags).rate_limit();
            (per_second.get(), burst.get())
        };
        assert_eq!(limits("--kube-client-qps=0 --kube-client-burst=0"), (5, 10));
        assert_eq!(limits("--kube-client-qps -1 --kube-client-burst=7"), (u32::MAX, 7));
        assert_eq!(settings("--log-output-paths=stdout,file:///var/log/a").log_output_paths, ["stdout", "/var/log/a"]);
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
        assert_eq!(unused(""), ["DISABLE_CONTROLLER_WARMUP=true"]);
        let flags = "--disable-controller-warmup=false --memory-limit -1 --cpu-requests=1.5 --enable-profiling";
        assert_eq!(unused(flags), ["MEMORY_LIMIT", "CPU_REQUESTS", "ENABLE_PROFILING=true"]);
    }
}
