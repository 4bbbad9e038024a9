use std::time::Duration;

use tenon_model::{Labels, Resources};

/// How simulated machines behave. An instance keeps the settings that held when it was launched.
#[derive(Clone, Debug)]
pub struct Machines {
    /// From the launch to the Node's creation.
    pub boot_time: Duration,
    /// With `false`, an instance runs and never creates its Node.
    pub joins: bool,
    /// From the Node's creation until its agents have added the late items and lifted the startup taints.
    pub agent_time: Duration,
    /// A node keeps its own amount of a resource, and its own value of a label, if it has one.
    pub late_resources: Resources,
    pub late_labels: Labels,
    pub lifts_startup_taints: bool,
    pub pod_start_time: Duration,
    /// Cut short by the pod's grace period.
    pub pod_stop_time: Duration,
    /// From the call that terminates an instance until it is terminated.
    pub shutdown_time: Duration,
    /// How often a kubelet reports, for a control plane that would otherwise think it dead.
    pub heartbeat: Option<Duration>,
}

impl Default for Machines {
    fn default() -> Self {
        Self {
            boot_time: Duration::from_secs(30),
            joins: true,
            agent_time: Duration::from_secs(10),
            late_resources: Resources::default(),
            late_labels: Labels::default(),
            lifts_startup_taints: true,
            pod_start_time: Duration::from_secs(1),
            pod_stop_time: Duration::from_secs(1),
            shutdown_time: Duration::from_secs(10),
            heartbeat: None,
        }
    }
}
