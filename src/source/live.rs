//! Lists a cluster's objects. It sends nothing but GET requests.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::TryStreamExt;
use futures::stream::FuturesUnordered;
use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::Deserialize;
use tenon_actors::ports::{Cluster, ClusterError, Json, Kind, ListQuery};
use tenon_api::manifests::{KINDS, KnownKind, Object, essentials};
use tenon_cluster::{ConnectError, KubeCluster, RateLimit, Selection};
use tenon_model::whole_seconds;

use super::store::port_kind;
use super::{Input, Store, progress};

/// Each kind has one request at a time, which bounds the load better than a rate would.
const UNLIMITED: RateLimit = RateLimit { per_second: NonZeroU32::MAX, burst: NonZeroU32::MAX };
const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(300);

/// With one of these missing, every answer would be wrong.
const NEEDED: [&str; 5] = ["Pod", "Node", "NodePool", "NodeClaim", "EC2NodeClass"];
/// Their CRDs come only with a recent Karpenter.
const GATED: [&str; 2] = ["NodeOverlay", "CapacityBuffer"];
/// They matter only for the pods that are yet to be made from them.
const FOR_WORKLOADS: [&str; 9] = [
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "ReplicationController",
    "Job",
    "CronJob",
    "PodTemplate",
    "PriorityClass",
    "RuntimeClass",
];

pub fn read(selection: &Selection, with_workloads: bool) -> Result<Input> {
    tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(async {
        let (cluster, origin) = KubeCluster::select(selection, UNLIMITED).await.map_err(|error| match error {
            ConnectError::NoKubeconfig(_) => anyhow!("{error}: name one with --kubeconfig, or read files with -f"),
            other => other.into(),
        })?;
        let namespace = cluster.default_namespace().to_owned();
        // It fails once, and so runs a credentials plugin that fails only once.
        let version = cluster.kubernetes_version().await.map_err(|error| match error {
            ClusterError::Refused { code: 401, .. } => anyhow!("the API server does not accept the credentials"),
            ClusterError::NotFound => anyhow!("the server is not a Kubernetes API server"),
            other => other.into(),
        });
        let version = version.with_context(|| format!("cannot read {origin}"))?;
        let spinner = progress::spinner(format!("Reading {origin}"));
        let mut reader = Reader { cluster: Arc::new(cluster), spinner, objects: Store::default(), gaps: Vec::new() };
        reader.read_all(with_workloads).await.with_context(|| format!("cannot read {origin}"))?;
        Ok(Input {
            read_at: whole_seconds(Timestamp::now()),
            origin,
            namespace,
            kubernetes_version: Some(version),
            recorded: None,
            warnings: reader.warnings(),
            objects: reader.objects,
            scalers: Vec::new(),
        })
    })
}

#[derive(PartialEq)]
enum Gap {
    Forbidden,
    NotServed,
}

struct Reader {
    cluster: Arc<KubeCluster>,
    spinner: ProgressBar,
    objects: Store,
    gaps: Vec<(Gap, &'static KnownKind)>,
}

impl Reader {
    async fn read_all(&mut self, with_workloads: bool) -> Result<()> {
        self.read(|kind| with_workloads || !FOR_WORKLOADS.contains(&kind)).await?;
        if !with_workloads && self.objects.all("CapacityBuffer").next().is_some() {
            self.read(|kind| FOR_WORKLOADS.contains(&kind)).await?;
        }
        if self.gaps.iter().any(|(_, kind)| kind.name == Kind::NODE_POOL.name) {
            let earlier = Kind { version: "v1beta1", ..Kind::NODE_POOL };
            if self.cluster.list(earlier, &ListQuery::default()).await.is_ok() {
                bail!("its NodePools are karpenter.sh/v1beta1, from before Karpenter 1.0: upgrade Karpenter first");
            }
        }
        Ok(())
    }

    async fn read(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let start = |kind: &'static KnownKind| {
            let (cluster, spinner) = (self.cluster.clone(), self.spinner.clone());
            tokio::spawn(async move { (kind, list(&cluster, kind, &spinner).await) })
        };
        let mut listings: FuturesUnordered<_> = KINDS.iter().filter(|kind| is_wanted(kind.name)).map(start).collect();
        while let Some((kind, listed)) = listings.try_next().await? {
            match listed {
                Ok(objects) => objects.into_iter().for_each(|object| self.objects.insert(object)),
                Err(ClusterError::NotFound) if GATED.contains(&kind.name) => {}
                Err(ClusterError::NotFound) if kind.api_version != "v1" => self.gaps.push((Gap::NotServed, kind)),
                Err(ClusterError::Refused { code: 403, .. }) if !NEEDED.contains(&kind.name) => {
                    self.gaps.push((Gap::Forbidden, kind));
                }
                Err(ClusterError::Refused { code: 403, message }) => {
                    bail!("this command needs the right to list {} in the whole cluster: {message}", kind.plural)
                }
                Err(error) => bail!("cannot list {}: {error}", kind.plural),
            }
        }
        Ok(())
    }

    fn warnings(&self) -> Vec<String> {
        let warning = |(wanted, cause)| {
            let mut kinds: Vec<_> = self.gaps.iter().filter(|gap| gap.0 == wanted).map(|gap| gap.1.plural).collect();
            kinds.sort_unstable();
            (!kinds.is_empty()).then(|| format!("{cause} {}, so the answer is as if there were none", kinds.join(", ")))
        };
        let causes = [(Gap::NotServed, "the cluster has no CRD for"), (Gap::Forbidden, "the user may not list")];
        causes.into_iter().filter_map(warning).collect()
    }
}

async fn list(
    cluster: &KubeCluster,
    kind: &'static KnownKind,
    spinner: &ProgressBar,
) -> Result<Vec<Object>, ClusterError> {
    let (mut objects, mut query) = (Vec::new(), ListQuery::default());
    let (mut failures, mut restarts) = (0, 0);
    loop {
        match cluster.list(port_kind(kind), &query).await {
            Ok(page) => {
                spinner.inc(page.items.len() as u64);
                for json in &page.items {
                    let unreadable = |error| ClusterError::Unavailable(format!("one is unreadable: {error}"));
                    objects.push(object(kind, json).map_err(unreadable)?);
                }
                (query.resume, failures) = (page.next, 0);
                if query.resume.is_none() {
                    return Ok(objects);
                }
            }
            // The pages of a listing are of one moment, which the API server remembers for a few minutes.
            Err(ClusterError::Expired) if restarts + 1 < TRIES => {
                (objects, query, restarts) = (Vec::new(), ListQuery::default(), restarts + 1);
            }
            Err(ClusterError::Unavailable(_) | ClusterError::Refused { code: 429, .. }) if failures + 1 < TRIES => {
                failures += 1;
                tokio::time::sleep(PAUSE * failures * failures).await;
            }
            Err(error) => return Err(error),
        }
    }
}

fn object(kind: &'static KnownKind, whole: &Json) -> serde_json::Result<Object> {
    #[derive(Deserialize)]
    struct Named {
        metadata: Name,
    }
    #[derive(Deserialize)]
    struct Name {
        #[serde(default)]
        namespace: String,
        name: String,
    }
    let json = essentials(kind, whole.get())?;
    let Named { metadata: Name { namespace, name } } = serde_json::from_str(&json)?;
    Ok(Object { kind, namespace, name, is_stored: true, gap: None, json })
}
