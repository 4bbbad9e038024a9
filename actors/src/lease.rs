//! Leader election on a Lease. Every write is conditional, and no clock is compared with another host's.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tenon_model::{Version, after};
use tracing::{info, warn};

use crate::guard::guard;
use crate::metrics::{Metrics, Series, runtime};
use crate::ports::{Cluster, ClusterError, Json, Kind, ObjectKey, Part};
use crate::{Clock, LeaseConfig};

const LEASE_SECONDS: u32 = 15;
/// Shorter than the lease, so that a leader stops well before another may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Deserialize)]
struct Lease {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    resource_version: Version,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    holder_identity: Option<String>,
    lease_duration_seconds: Option<u32>,
    renew_time: Option<String>,
    lease_transitions: Option<i32>,
}

pub(crate) struct Election<'a> {
    cluster: &'a dyn Cluster,
    key: ObjectKey,
    identity: &'a str,
    clock: Clock,
    /// The version that this replica last wrote.
    written: Cell<Option<Version>>,
    valid_until: Cell<Timestamp>,
    holds: Series,
    slow_renewals: Series,
}

impl<'a> Election<'a> {
    pub fn new(cluster: &'a dyn Cluster, config: &'a LeaseConfig, clock: Clock, metrics: &Metrics) -> Self {
        let key = ObjectKey::namespaced(Kind::LEASE, &config.namespace, &config.name);
        Self {
            cluster,
            key,
            identity: &config.identity,
            clock,
            written: Cell::new(None),
            valid_until: Cell::new(Timestamp::MIN),
            holds: metrics.of(&runtime::HOLDS_LEASE, [&config.name]),
            slow_renewals: metrics.of(&runtime::SLOW_RENEWALS, [&config.name]),
        }
    }

    /// Read from the clock, not from a timer, so that it is already false when a paused process wakes.
    pub fn is_leader(&self) -> bool {
        self.clock.now() < self.valid_until.get()
    }

    /// Returns the version at which it took the Lease.
    pub async fn acquire(&self) -> Version {
        // Another's lease runs from when this replica last saw it change.
        let mut last_change: Option<(Spec, Timestamp)> = None;
        while !self.is_leader() {
            let outcome = match self.read().await {
                Ok(lease) => {
                    let now = self.clock.now();
                    let unchanged = last_change.take().filter(|(spec, _)| *spec == lease.spec);
                    let (spec, since) = last_change.insert(unchanged.unwrap_or((lease.spec.clone(), now)));
                    let duration = Duration::from_secs(spec.lease_duration_seconds.unwrap_or(LEASE_SECONDS).into());
                    let free = spec
                        .holder_identity
                        .as_deref()
                        .is_none_or(|holder| holder.is_empty() || holder == self.identity);
                    if free || now >= after(*since, duration) { self.take(Some(&lease)).await } else { Ok(()) }
                }
                Err(ClusterError::NotFound) => self.take(None).await,
                Err(error) => Err(error),
            };
            if let Some(error) = outcome.err().filter(|error| *error != ClusterError::Conflict) {
                warn!(%error, "cannot take part in the election");
            }
            if !self.is_leader() {
                tokio::time::sleep(RETRY).await;
            }
        }
        info!(identity = self.identity, "leading");
        self.holds.set(1.0);
        self.written.get().unwrap_or_default()
    }

    /// Stops relying on the Lease until it has been read again.
    pub fn resign(&self) {
        self.holds.set(0.0);
        self.valid_until.set(Timestamp::MIN);
    }

    /// Renews for as long as `healthy` answers, and returns when the lease can no longer be relied on.
    pub async fn hold(&self, healthy: impl AsyncFn()) {
        while self.is_leader() {
            let renewal = async {
                tokio::time::sleep(RETRY).await;
                healthy().await;
                self.renew().await
            };
            if let Ok(Err(error)) = tokio::time::timeout(self.clock.until(self.valid_until.get()), renewal).await {
                warn!(%error, "cannot renew the lease");
            }
        }
    }

    /// Lets a standby take over at once.
    pub async fn release(&self) {
        if self.written.take().is_none() {
            return;
        }
        let release = async {
            let lease = self.read().await?;
            if lease.spec.holder_identity.as_deref() == Some(self.identity) {
                let patch = json!({ "metadata": { "resourceVersion": lease.metadata.resource_version }, "spec": { "holderIdentity": "" } });
                self.cluster.patch(&self.key, Part::Main, &patch).await?;
            }
            Ok::<_, ClusterError>(())
        };
        if !matches!(tokio::time::timeout(RENEW_DEADLINE, release).await, Ok(Ok(()))) {
            warn!("cannot release the lease, so it will have to expire");
        }
    }

    async fn read(&self) -> Result<Lease, ClusterError> {
        decode(&self.cluster.get(&self.key).await?)
    }

    async fn take(&self, lease: Option<&Lease>) -> Result<(), ClusterError> {
        let transitions = lease.map_or(0, |lease| lease.spec.lease_transitions.unwrap_or(0).saturating_add(1));
        let spec = json!({ "acquireTime": micro_time(self.clock.now()), "leaseTransitions": transitions });
        self.write(lease.map(|lease| lease.metadata.resource_version), spec).await
    }

    async fn renew(&self) -> Result<(), ClusterError> {
        match self.write(self.written.get(), json!({})).await {
            Err(ClusterError::Conflict | ClusterError::NotFound) => {}
            outcome => return outcome,
        }
        // A reply was lost, or someone else has written.
        self.slow_renewals.inc();
        match self.read().await {
            Ok(lease) if lease.spec.holder_identity.as_deref() == Some(self.identity) => {
                self.write(Some(lease.metadata.resource_version), json!({})).await
            }
            Ok(_) | Err(ClusterError::NotFound) => {
                self.valid_until.set(Timestamp::MIN);
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// Over `version`, or as a new Lease. Leadership counts from before the request, whenever its reply comes.
    async fn write(&self, version: Option<Version>, mut spec: Value) -> Result<(), ClusterError> {
        let began = self.clock.now();
        spec["holderIdentity"] = json!(self.identity);
        spec["leaseDurationSeconds"] = json!(LEASE_SECONDS);
        spec["renewTime"] = json!(micro_time(began));
        let reply = match version {
            Some(version) => {
                let patch = json!({ "metadata": { "resourceVersion": version }, "spec": spec });
                self.cluster.patch(&self.key, Part::Main, &patch).await
            }
            None => {
                let metadata = json!({ "name": self.key.name, "namespace": self.key.namespace });
                let lease = json!({ "apiVersion": Kind::LEASE.api_version(), "kind": "Lease", "metadata": metadata, "spec": spec });
                self.cluster.create(&self.key, &lease).await
            }
        };
        self.written.set(Some(decode(&reply?)?.metadata.resource_version));
        self.valid_until
            .set(after(began, if guard("overdue-renewal-stops") { RENEW_DEADLINE } else { 100 * RENEW_DEADLINE }));
        Ok(())
    }
}

fn decode(json: &Json) -> Result<Lease, ClusterError> {
    serde_json::from_str(json.get())
        .map_err(|error| ClusterError::Unavailable(format!("the Lease is unreadable: {error}")))
}

/// The API server accepts exactly six digits.
fn micro_time(time: Timestamp) -> String {
    format!("{time:.6}")
}
