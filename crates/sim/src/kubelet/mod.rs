//! The kubelets of all instances. They know the cluster only through its port, so a real one will do.

mod bootstrap;
mod client;
mod csi;
mod node;
mod pod;
mod recovery;
mod setup;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::stream::select;
use serde_json::Value;
use tenon_actors::ports::{Cluster, Json, Kind, ListQuery};
use tenon_model::Uid;

use self::pod::{PodWork, Step};
use crate::cloud::{Account, Instance};
use crate::json::text;

enum Work {
    Node(Box<Instance>),
    Pod(PodWork),
}

struct Kubelets {
    cluster: Arc<dyn Cluster>,
    account: Account,
    work: UnboundedSender<Work>,
    /// The steps that pods are in the middle of.
    underway: Mutex<BTreeSet<(Uid, Step)>>,
}

pub(crate) fn run(cluster: Arc<dyn Cluster>, account: Account) -> impl Future<Output = ()> {
    let instances = account.state().instances.changes.subscribe();
    let (work, queue) = unbounded();
    let kubelets = Kubelets { cluster, account, work, underway: Mutex::default() };
    async move {
        let kubelets = &kubelets;
        let queue = select(instances.map(|instance| Work::Node(Box::new(instance))), queue);
        let working = queue.for_each_concurrent(None, |work| kubelets.perform(work));
        futures::join!(kubelets.follow_nodes(), kubelets.follow_pods(), working);
    }
}

impl Kubelets {
    async fn perform(&self, work: Work) {
        match work {
            Work::Node(instance) if instance.is_alive() => self.run_node(&instance).await,
            Work::Node(instance) => self.power_off(&instance).await,
            Work::Pod(work) => self.take_step(work).await,
        }
    }

    fn enqueue(&self, work: Work) {
        // The queue lives as long as the kubelets do.
        let _ = self.work.unbounded_send(work);
    }

    fn is_running(&self, node: &str) -> bool {
        self.account.state().instances.all.get(node).is_some_and(Instance::is_alive)
    }

    async fn follow_pods(&self) {
        let since = client::list(&*self.cluster, Kind::POD, ListQuery::default(), |pod| self.see_pod(pod)).await;
        let see = |pod: &Json, removed: bool| {
            if !removed {
                self.see_pod(pod);
            }
        };
        client::follow(&*self.cluster, Kind::POD, since, see).await;
    }

    async fn follow_nodes(&self) {
        let see = |node: &Json, removed| self.see_node(node, removed);
        let since = client::list(&*self.cluster, Kind::NODE, ListQuery::default(), |node| see(node, false)).await;
        self.account.open();
        client::follow(&*self.cluster, Kind::NODE, since, see).await;
    }

    /// Adopts the simulated Nodes of an earlier process, or of the leader that this one may succeed.
    fn see_node(&self, node: &Json, removed: bool) {
        let Ok(node) = serde_json::from_str::<Value>(node.get()) else { return };
        let mut state = self.account.state();
        match state.instances.all.get_mut(text(&node["metadata"]["name"])) {
            // Only its Node tells that another process has terminated an instance.
            Some(known) if removed && known.template.is_none() => {
                known.stopped_at.get_or_insert(self.account.time.now());
            }
            None if !removed => {
                if let Some(instance) = recovery::instance(&node, &state.machines) {
                    state.instances.all.insert(instance.node_name.clone(), instance.clone());
                    self.enqueue(Work::Node(Box::new(instance)));
                }
            }
            _ => {}
        }
    }
}
