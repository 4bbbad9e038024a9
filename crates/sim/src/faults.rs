//! The one place where a call from the controller, on either port, can go wrong.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::channel::oneshot;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use serde_json::Value;
use tenon_actors::ports::{CloudError, CloudFailure, ClusterError, Kind};
use tenon_model::Version;
use tokio::time::sleep;

use crate::journal::{Fact, Journal, Moment, Request};
use crate::sync::lock;
use crate::watch_faults::WatchFaults;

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
    DescribeReservations,
    DescribePlacementGroup,
    ZonalShifts,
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
    DryRunFleet,
    DryRunInstance,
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
    /// The object to create, the patch, or the fields that a list selects by, such as `spec.nodeName`; else null.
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
    /// The call takes effect this much later, unless its sender has crashed or given up by then.
    Delay(Duration),
    /// As `Delay`, but a write lands whatever has become of its sender.
    Linger(Duration),
    /// The caller is told at once that the call failed, and a write lands this much later all the same.
    FailThenLand(Duration),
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
    watches: WatchFaults,
    journal: Mutex<Option<Journal>>,
    /// Takes the writes that no longer depend on their senders.
    network: Option<UnboundedSender<BoxFuture<'static, ()>>>,
}

#[derive(Clone, Default)]
pub(crate) struct Faults(Arc<Shared>);

impl Faults {
    /// The future delivers the writes that outlive their senders.
    pub fn with_network() -> (Self, impl Future<Output = ()>) {
        let (network, writes) = unbounded();
        let shared = Shared { network: Some(network), ..Shared::default() };
        (Self(Arc::new(shared)), writes.for_each_concurrent(None, |write| write))
    }

    pub fn intercept(&self, interceptor: Interceptor) {
        *lock(&self.0.interceptor) = Some(interceptor);
    }

    pub fn watches(&self) -> &WatchFaults {
        &self.0.watches
    }

    pub fn keep(&self, journal: Journal) {
        *lock(&self.0.journal) = Some(journal);
    }

    /// `None` if no journal is kept.
    pub fn journal<T>(&self, write: impl FnOnce(&mut Journal) -> T) -> Option<T> {
        lock(&self.0.journal).as_mut().map(write)
    }

    pub fn told(&self, replica: Option<Replica>, kind: Kind, version: Version) {
        if let Some(replica) = replica {
            self.journal(|journal| journal.record(Fact::Told { replica, kind, version }));
        }
    }

    /// Sends a call there and back. Each way takes time, so that a caller in a loop cannot stop the virtual clock.
    pub async fn carry<T, E: PortError>(
        &self,
        call: Option<Call<'_>>,
        one_way: Duration,
        effect: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let (fault, request) = self.send(call);
        self.travel(fault, request, one_way, effect).await
    }

    /// As `carry`, for a call that can land after its sender has gone.
    pub async fn carry_write<T: Send + 'static, E: PortError + Send + 'static>(
        &self,
        call: Option<Call<'_>>,
        one_way: Duration,
        effect: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (fault, request) = self.send(call);
        let (Some(Fault::Linger(wait) | Fault::FailThenLand(wait)), Some(network)) = (fault, &self.0.network) else {
            return self.travel(fault, request, one_way, effect).await;
        };
        let (faults, (answer, reply)) = (self.clone(), oneshot::channel());
        let write = async move {
            // The sender may have gone.
            let _ = answer.send(faults.travel(Some(Fault::Delay(wait)), request, one_way, effect).await);
        };
        // If the network has gone, the reply says so.
        let _ = network.unbounded_send(write.boxed());
        if fault == Some(Fault::FailThenLand(wait)) {
            sleep(one_way).await;
            return Err(E::unavailable());
        }
        reply.await.unwrap_or_else(|_| Err(E::unavailable()))
    }

    fn send(&self, call: Option<Call<'_>>) -> (Option<Fault>, Option<Request>) {
        let Some(call) = call else { return (None, None) };
        let fault = lock(&self.0.interceptor).as_mut().and_then(|interceptor| interceptor(&call));
        let request = self.journal(|journal| journal.request(&call));
        let is_doubtful = call.verb == Verb::Evict && !matches!(fault, None | Some(Fault::Throttle | Fault::Deny));
        if let Some(request) = request.as_ref().filter(|_| is_doubtful) {
            self.journal(|journal| journal.record(Fact::DoubtfulEviction(request.clone())));
        }
        (fault, request)
    }

    async fn travel<T, E: PortError>(
        &self,
        fault: Option<Fault>,
        request: Option<Request>,
        one_way: Duration,
        effect: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let (there, back) = match fault {
            Some(Fault::Delay(wait) | Fault::Linger(wait)) => (one_way.saturating_add(wait), one_way),
            Some(Fault::DelayReply(wait)) => (one_way, one_way.saturating_add(wait)),
            _ => (one_way, one_way),
        };
        sleep(there).await;
        let (reply, served) = match fault {
            Some(Fault::Fail | Fault::FailThenLand(_)) => (Err(E::unavailable()), None),
            Some(Fault::Throttle) => (Err(E::throttled()), None),
            Some(Fault::Deny) => (Err(E::denied()), None),
            _ => self.serve(request.as_ref(), effect),
        };
        sleep(back).await;
        if fault == Some(Fault::LoseReply) {
            return Err(E::unavailable());
        }
        if let Some((request, served)) = request.filter(|it| matches!(it.verb, Verb::Get | Verb::List)).zip(served) {
            self.journal(|journal| journal.record(Fact::Read { request, served }));
        }
        reply
    }

    fn serve<R>(&self, request: Option<&Request>, effect: impl FnOnce() -> R) -> (R, Option<Moment>) {
        let served = self.journal(Journal::now);
        let reply = effect();
        self.journal(|journal| journal.attribute(request));
        (reply, served)
    }
}
