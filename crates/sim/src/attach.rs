use std::sync::Arc;
use std::time::Duration;

use tenon_actors::Clock;
use tenon_actors::ports::{Cloud, Cluster};

use crate::cloud::{Account, CloudConnection};
use crate::faults::Faults;
use crate::kubelet;
use crate::machines::Machines;
use crate::time::Time;

/// The simulated cloud for a real control plane, and the kubelets of its instances, which run until the future is
/// dropped. The cloud answers no call before that future has recovered its instances from their Nodes.
///
/// The kubelets write only to Nodes that carry the annotation `tenon/simulated-instance`, and to the pods bound to
/// them. They need these rights over the whole cluster:
///
/// | API group | Resource | Verbs |
/// |---|---|---|
/// | core | `nodes` | get, list, watch, create, patch, delete |
/// | core | `nodes/status` | patch |
/// | core | `pods` | list, watch, delete |
/// | core | `pods/status` | patch |
/// | `storage.k8s.io` | `csinodes` | create |
/// | `karpenter.sh` | `nodepools` | get |
pub fn attach(
    cluster: Arc<dyn Cluster>,
    clock: Clock,
    cluster_name: &str,
) -> (Arc<dyn Cloud>, impl Future<Output = ()> + use<>) {
    // Someone is waiting in real time, so these machines are quicker than EC2's.
    let machines = Machines {
        boot_time: Duration::from_secs(3),
        agent_time: Duration::from_secs(2),
        shutdown_time: Duration::from_secs(2),
        heartbeat: Some(Duration::from_secs(10)),
        ..Machines::default()
    };
    // Instance ids must differ from those of an earlier process.
    let seed = clock.now().as_microsecond().cast_unsigned();
    let account = Account::new(cluster_name, Time::new(clock), machines, seed);
    let kubelets = kubelet::run(cluster, account.clone());
    (Arc::new(CloudConnection::new(account, Faults::default(), None)), kubelets)
}

/// The simulated cloud with no instances and no kubelets, for a process that only asks what it sells.
pub fn unattached(clock: Clock, cluster_name: &str) -> Arc<dyn Cloud> {
    let account = Account::new(cluster_name, Time::new(clock), Machines::default(), 0);
    account.open();
    Arc::new(CloudConnection::new(account, Faults::default(), None))
}
