//! A Node's life, from the boot of its instance to its deletion by the cloud controller manager.

use std::time::Duration;

use serde_json::{Value, json};
use tenon_actors::ports::{ClusterError, Kind, ListQuery, ObjectKey, Part, Preconditions};
use tenon_model::keys;
use tokio::time::sleep;

use super::Kubelets;
use super::bootstrap::{self, lacking, ready_condition};
use super::client::{self, persist};
use super::csi::csi_node;
use super::setup::{CannotJoin, Setup};
use crate::cloud::Instance;
use crate::json::{items, text};

/// How long a Node outlives its instance.
const NOTICED_AFTER: Duration = Duration::from_secs(5);

const NODE_CLASS: Kind = Kind::v1("karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses");

type Reply<T> = Result<T, ClusterError>;

impl Kubelets {
    pub(super) async fn run_node(&self, instance: &Instance) {
        let key = ObjectKey::global(Kind::NODE, instance.node_name.clone());
        if instance.template.is_none() {
            let query = ListQuery { fields: vec![("spec.nodeName", key.name.to_string())], ..ListQuery::default() };
            client::list(&*self.cluster, Kind::POD, query, |pod| self.see_pod(pod)).await;
        } else if self.join(&key, instance).await.is_none() {
            return;
        }
        // Either ends with an error when the Node is deleted, which leaves nothing to do.
        let _ = futures::join!(self.run_agents(&key, instance), self.send_heartbeats(&key, instance));
    }

    async fn join(&self, key: &ObjectKey, instance: &Instance) -> Option<()> {
        sleep(instance.machines.boot_time).await;
        if !instance.machines.joins || !self.is_running(&key.name) {
            return None;
        }
        let (shape, template) = (instance.shape()?, instance.template.as_ref()?);
        let setup = self.setup(instance, &template.user_data).await;
        let node = setup
            .and_then(|setup| bootstrap::node(instance, shape, template, &setup, self.account.time.stamp()))
            .inspect_err(|cause| tracing::warn!(instance = instance.id, %cause, "a simulated instance cannot join"))
            .ok()?;
        let stored = match persist(|| self.cluster.create(key, &node)).await {
            Ok(stored) => serde_json::from_str(stored.get()).ok()?,
            // This same Node, after a lost reply.
            Err(ClusterError::Conflict) => self.read(key).await.ok()?,
            Err(_) => return None,
        };
        let drivers = csi_node(&stored, instance, shape, template);
        let key = ObjectKey::global(Kind::CSI_NODE, key.name.clone());
        // Without it, the node runs with no limit on its volumes.
        let _ = persist(|| self.cluster.create(&key, &drivers)).await;
        Some(())
    }

    /// A Custom class's user data is written for a real cluster and a real image, so it is trusted to join.
    async fn setup(&self, instance: &Instance, user_data: &str) -> Result<Setup, CannotJoin> {
        let checked = Setup::read(user_data).and_then(|setup| setup.for_cluster(&self.account.cluster_name));
        if let (Err(_), Some(class)) = (&checked, instance.tags.get(keys::NODE_CLASS))
            && let Ok(class) = self.read(&ObjectKey::global(NODE_CLASS, class.as_str())).await
            && class["spec"]["amiFamily"] == "Custom"
        {
            return Ok(Setup::read(user_data).unwrap_or_else(|_| Setup::presumed()));
        }
        checked
    }

    async fn send_heartbeats(&self, key: &ObjectKey, instance: &Instance) {
        let Some(period) = instance.machines.heartbeat else { return };
        let since = self.account.time.stamp();
        while self.is_running(&key.name) {
            let report = json!({"status": {"conditions": ready_condition("True", since, self.account.time.stamp())}});
            if self.write(key, Part::Status, &report).await == Err(ClusterError::NotFound) {
                return;
            }
            sleep(period).await;
        }
    }

    /// What device plugins, labellers and network agents do once a node is up.
    async fn run_agents(&self, key: &ObjectKey, instance: &Instance) -> Reply<()> {
        let machines = &instance.machines;
        sleep(machines.agent_time).await;
        if !self.is_running(&key.name) {
            return Ok(());
        }
        let node = self.read(key).await?;
        let resources = lacking(&json!(machines.late_resources), &node["status"]["capacity"]);
        if !resources.is_empty() {
            self.write(key, Part::Status, &json!({"status": {"capacity": resources, "allocatable": resources}}))
                .await?;
        }
        let labels = lacking(&json!(machines.late_labels), &node["metadata"]["labels"]);
        if !labels.is_empty() {
            self.write(key, Part::Main, &json!({"metadata": {"labels": labels}})).await?;
        }
        match instance.tags.get(keys::NODE_POOL) {
            Some(pool) if machines.lifts_startup_taints => self.lift_startup_taints(key, pool).await,
            _ => Ok(()),
        }
    }

    async fn lift_startup_taints(&self, key: &ObjectKey, pool: &str) -> Reply<()> {
        let pool = self.read(&ObjectKey::global(Kind::NODE_POOL, pool)).await?;
        let startup = items(&pool["spec"]["template"]["spec"]["startupTaints"]);
        let stays =
            |taint: &&Value| !startup.iter().any(|own| own["key"] == taint["key"] && own["effect"] == taint["effect"]);
        loop {
            let node = self.read(key).await?;
            let taints = items(&node["spec"]["taints"]);
            let kept: Vec<_> = taints.iter().filter(stays).collect();
            if kept.len() == taints.len() {
                return Ok(());
            }
            let version = &node["metadata"]["resourceVersion"];
            let patch = json!({"metadata": {"resourceVersion": version}, "spec": {"taints": kept}});
            match self.write(key, Part::Main, &patch).await {
                Err(ClusterError::Conflict) => {}
                outcome => return outcome,
            }
        }
    }

    pub(super) async fn power_off(&self, instance: &Instance) {
        // There may be no Node, because the instance never joined or the controller has deleted it.
        let _ = self.retire(&ObjectKey::global(Kind::NODE, instance.node_name.clone()), instance).await;
    }

    async fn retire(&self, key: &ObjectKey, instance: &Instance) -> Reply<()> {
        sleep(instance.machines.shutdown_time).await;
        let (node, now) = (self.read(key).await?, self.account.time.stamp());
        if !text(&node["spec"]["providerID"]).ends_with(&instance.id) {
            return Ok(());
        }
        self.write(key, Part::Status, &json!({"status": {"conditions": ready_condition("Unknown", now, now)}})).await?;
        sleep(NOTICED_AFTER).await;
        let preconditions = Preconditions { uid: text(&node["metadata"]["uid"]).into(), version: None };
        persist(|| self.cluster.delete(key, &preconditions)).await
    }

    async fn read(&self, key: &ObjectKey) -> Reply<Value> {
        let json = persist(|| self.cluster.get(key)).await?;
        serde_json::from_str(json.get()).map_err(|error| ClusterError::Unavailable(error.to_string()))
    }

    pub(super) async fn write(&self, key: &ObjectKey, part: Part, patch: &Value) -> Reply<()> {
        persist(|| self.cluster.patch(key, part, patch)).await.map(drop)
    }
}
