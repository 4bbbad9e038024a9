//! The watches that keep the ledger current. They run on a standby too, so that it takes over warm.

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tenon_api::builtin;
use tenon_model::{Claim, ClassRef, Pod, Pool, SourceKind, Symbol, Version};
use tokio::sync::watch::Sender;

use crate::Config;
use crate::ledger::Observation;
use crate::ports::{Kind, NodeClassKind};
use crate::services::Services;
use crate::watch::{self, Change, Reader};

fn all<T>(read: fn(&str) -> serde_json::Result<T>) -> impl Reader<T> + Sync {
    move |json: &str| read(json).map(Some)
}

/// They are nearly all of what the watches bring.
struct Pods;

impl Reader<Pod> for Pods {
    fn read(&self, json: &str) -> serde_json::Result<Option<Pod>> {
        builtin::pod(json).map(Some)
    }

    fn identify(&self, pod: &Pod) -> Option<(Symbol, Version)> {
        (pod.version != Version::default()).then(|| (pod.path().into(), pod.version))
    }
}

/// Objects of another provider's class are none of Tenon's business.
fn own<T>(
    classes: &[NodeClassKind],
    read: fn(&str) -> serde_json::Result<T>,
    class: fn(&T) -> &ClassRef,
) -> impl Reader<T> + Sync + use<T> {
    let supported = classes.to_vec();
    move |json: &str| Ok(Some(read(json)?).filter(|object| supported.iter().any(|kind| kind.covers(class(object)))))
}

fn own_claims(classes: &[NodeClassKind]) -> impl Reader<Claim> + Sync + use<> {
    own(classes, tenon_api::read_claim, |claim| &claim.class)
}

/// Whatever brings objects to a ledger: the controller's watches, or a preview's files.
pub(crate) trait Intake {
    fn add<T: Clone + Send + 'static>(
        &mut self,
        kind: Kind,
        read: impl Reader<T> + Sync + 'static,
        wrap: impl Fn(Change<T>) -> Observation + 'static,
    );
}

/// Every kind that the ledger is told of, and how it is read.
pub(crate) fn table(config: &Config, classes: &[NodeClassKind], feeds: &mut impl Intake) {
    feeds.add(Kind::POD, Pods, Observation::Pod);
    feeds.add(Kind::NODE, all(builtin::node), Observation::Node);
    feeds.add(Kind::NODE_CLAIM, own_claims(classes), Observation::Claim);
    feeds.add(Kind::NODE_POOL, own(classes, tenon_api::read_pool, |pool: &Pool| &pool.class), Observation::Pool);
    feeds.add(Kind::DAEMON_SET, all(builtin::daemon_template), Observation::DaemonSet);
    feeds.add(Kind::LIMIT_RANGE, all(builtin::limit_range), Observation::LimitRange);
    feeds.add(Kind::NAMESPACE, all(builtin::namespace), Observation::Namespace);
    feeds.add(Kind::DISRUPTION_BUDGET, all(builtin::pod_budget), Observation::PodBudget);
    feeds.add(Kind::VOLUME_ATTACHMENT, all(builtin::volume_attachment), Observation::VolumeAttachment);
    feeds.add(Kind::VOLUME, all(builtin::volume), Observation::Volume);
    feeds.add(Kind::VOLUME_CLAIM, all(builtin::volume_claim), Observation::VolumeClaim);
    feeds.add(Kind::STORAGE_CLASS, all(builtin::storage_class), Observation::StorageClass);
    feeds.add(Kind::CSI_NODE, all(builtin::csi_node), Observation::VolumeLimits);
    if config.gates.node_overlay {
        feeds.add(Kind::NODE_OVERLAY, all(tenon_api::read_overlay), Observation::Overlay);
    }
    if config.gates.capacity_buffer {
        feeds.add(Kind::CAPACITY_BUFFER, all(tenon_api::read_buffer), Observation::Buffer);
        let of = |kind| move |change| Observation::Blueprint(kind, change);
        feeds.add(Kind::POD_TEMPLATE, all(builtin::pod_template), of(SourceKind::PodTemplate));
        feeds.add(Kind::DEPLOYMENT, all(builtin::scalable), of(SourceKind::Deployment));
        feeds.add(Kind::STATEFUL_SET, all(builtin::scalable), of(SourceKind::StatefulSet));
        feeds.add(Kind::REPLICA_SET, all(builtin::scalable), of(SourceKind::ReplicaSet));
    }
    for &class in classes {
        let wrap =
            move |change| Observation::Class { group: class.kind.group.into(), kind: class.kind.name.into(), change };
        feeds.add(class.kind, all(class.read), wrap);
    }
}

struct Feeds<'a> {
    services: &'a Services,
    /// How many have yet to deliver their first listing.
    unlisted: &'a Sender<Option<usize>>,
    running: FuturesUnordered<LocalBoxFuture<'a, ()>>,
}

impl Intake for Feeds<'_> {
    fn add<T: 'static>(
        &mut self,
        kind: Kind,
        read: impl Reader<T> + 'static,
        wrap: impl Fn(Change<T>) -> Observation + 'static,
    ) {
        let (services, unlisted, listed) = (self.services, self.unlisted, std::cell::Cell::new(false));
        let deliver = async move |change| {
            services.ledger.observe(wrap(change)).await;
            if !listed.replace(true) {
                unlisted.send_modify(|count| *count = count.map(|count| count.saturating_sub(1)));
            }
        };
        self.running.push(watch::follow(&*services.cluster, kind, read, deliver).boxed_local());
    }
}

pub(crate) async fn run(services: &Services, unlisted: &Sender<Option<usize>>) {
    let mut feeds = Feeds { services, unlisted, running: FuturesUnordered::new() };
    table(&services.config, &services.cloud.supported_node_classes(), &mut feeds);
    unlisted.send_replace(Some(feeds.running.len()));
    feeds.running.collect::<()>().await;
}

/// A standby's watches may lag behind the last leader's final writes, so a new leader reads those kinds afresh.
pub(crate) async fn catch_up(services: &Services) {
    let (read_claim, read_node) = (own_claims(&services.cloud.supported_node_classes()), all(builtin::node));
    let (claims, nodes) = futures::join!(
        watch::list(&*services.cluster, Kind::NODE_CLAIM, &read_claim),
        watch::list(&*services.cluster, Kind::NODE, &read_node),
    );
    services.ledger.observe(Observation::Claim(Change::Listed { version: claims.0, objects: claims.1 })).await;
    services.ledger.observe(Observation::Node(Change::Listed { version: nodes.0, objects: nodes.1 })).await;
}
