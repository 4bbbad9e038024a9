//! The one place where a call from the controller, on either port, can go wrong.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tenon_actors::ports::{CloudError, CloudFailure, ClusterError, Kind};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::sync::{lock, wait_until};

/// One controller among those that a simulation has started. It keeps its number across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Replica(pub usize);

/// A method of one of the two ports. A patch of the status is told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    KubernetesVersion,
    Get,
    List,
    Watch,
    Create,
    Patch,
    PatchStatus,
    Delete,
    Evict,
    DescribeCluster,
    DescribeInstanceTypes,
    DescribeOfferings,
    OnDemandPrices,
    SpotPrices,
    DescribeSubnets,
    DescribeSecurityGroups,
    DescribeImages,
    GetParameter,
    GetInstanceProfile,
    ListInstanceProfiles,
    CreateInstanceProfile,
    AddRoleToInstanceProfile,
    RemoveRoleFromInstanceProfile,
    DeleteInstanceProfile,
    DescribeLaunchTemplates,
    CreateLaunchTemplate,
    DeleteLaunchTemplate,
    CreateFleet,
    DescribeInstances,
    DescribeInstanceStatus,
    CreateTags,
    TerminateInstance,
    QueueUrl,
    ReceiveMessages,
    DeleteMessage,
}

/// A call that has just been sent, and has had no effect yet.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub replica: Replica,
    pub verb: Verb,
    /// `None` for a call that is about no kind of object, as on the Cloud port.
    pub kind: Option<Kind>,
    /// The object, instance, template, profile or client token. Empty for a listing.
    pub name: &'a str,
    /// The object to create or the patch; else null.
    pub body: &'a Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The call has no effect, and the caller cannot tell.
    Fail,
    /// The call takes effect, and the caller cannot tell.
    LoseReply,
    Throttle,
    /// As for a missing permission.
    Deny,
    /// The call takes effect this much later.
    Delay(Duration),
    /// The call takes effect, and its reply comes this much later.
    DelayReply(Duration),
}

/// How a port reports a [`Fault`].
pub(crate) trait PortError {
    fn unavailable() -> Self;
    fn throttled() -> Self;
    fn denied() -> Self;
}

impl PortError for ClusterError {
    fn unavailable() -> Self {
        Self::Unavailable("the connection broke".into())
    }

    fn throttled() -> Self {
        Self::Refused { code: 429, message: "too many requests".into() }
    }

    fn denied() -> Self {
        Self::Refused { code: 403, message: "forbidden".into() }
    }
}

impl PortError for CloudError {
    fn unavailable() -> Self {
        Self::new(CloudFailure::Unavailable, "Unavailable", "the connection broke")
    }

    fn throttled() -> Self {
        Self::new(CloudFailure::Throttled, "RequestLimitExceeded", "too many requests")
    }

    fn denied() -> Self {
        Self::new(CloudFailure::Refused, "UnauthorizedOperation", "no policy allows this call")
    }
}

type Interceptor = Box<dyn FnMut(&Call<'_>) -> Option<Fault> + Send>;

#[derive(Default)]
struct Shared {
    interceptor: Mutex<Option<Interceptor>>,
    stalled: Mutex<BTreeSet<Kind>>,
    resumed: Notify,
}

#[derive(Clone, Default)]
pub(crate) struct Faults(Arc<Shared>);

impl Faults {
    pub fn intercept(&self, interceptor: Interceptor) {
        *lock(&self.0.interceptor) = Some(interceptor);
    }

    pub fn stall(&self, kind: Kind) {
        lock(&self.0.stalled).insert(kind);
    }

    pub fn resume(&self, kind: Kind) {
        lock(&self.0.stalled).remove(&kind);
        self.0.resumed.notify_waiters();
    }

    /// Every watch event waits here before a controller gets it.
    pub async fn hold(&self, kind: Kind) {
        wait_until(&self.0.resumed, || !lock(&self.0.stalled).contains(&kind)).await;
    }

    /// Sends a call there and back. Each way takes time, so that a caller in a loop cannot stop the virtual clock.
    pub async fn carry<T, E: PortError>(
        &self,
        call: Option<Call<'_>>,
        one_way: Duration,
        effect: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let fault = call.and_then(|call| lock(&self.0.interceptor).as_mut()?(&call));
        let (there, back) = match fault {
            Some(Fault::Delay(wait)) => (one_way.saturating_add(wait), one_way),
            Some(Fault::DelayReply(wait)) => (one_way, one_way.saturating_add(wait)),
            _ => (one_way, one_way),
        };
        sleep(there).await;
        let reply = match fault {
            Some(Fault::Fail) => Err(E::unavailable()),
            Some(Fault::Throttle) => Err(E::throttled()),
            Some(Fault::Deny) => Err(E::denied()),
            _ => effect(),
        };
        sleep(back).await;
        if fault == Some(Fault::LoseReply) { Err(E::unavailable()) } else { reply }
    }
}
