//! Calls to the API server, to AWS and to the planner.

use std::time::Duration;

use tokio::time::Instant;

use super::family::Buckets;
use super::{Family, Metrics, karpenter, own};
use crate::ActorName;
use crate::ports::{CloudError, Kind};

const API_REQUESTS: Family<2> =
    Family::counter("client_go_request_total", "Requests to the API server", ["code", "method"]);
const API_DURATION: Family<5> = Family::histogram(
    "client_go_request_duration_seconds",
    "The time of a request to the API server, the client's rate limit included",
    ["verb", "group", "version", "kind", "subresource"],
    Buckets::Growing { first: 0.001, factor: 1.5, count: 20 },
);

const AWS_CALL: [&str; 3] = ["service", "action", "code"];
const AWS_TIMES: Buckets = Buckets::Growing { first: 0.01, factor: 1.5, count: 20 };
const AWS_REQUESTS: Family<3> = Family::counter("aws_sdk_go_request_total", "Calls to AWS", AWS_CALL);
const AWS_DURATION: Family<3> =
    Family::histogram("aws_sdk_go_request_duration_seconds", "The time of a call to AWS", AWS_CALL, AWS_TIMES);
const AWS_RETRIES: Family<3> = Family::histogram(
    "aws_sdk_go_request_retry_count",
    "Attempts of a call to AWS after its first",
    AWS_CALL,
    Buckets::Listed(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0]),
);
const AWS_ATTEMPTS: Family<3> = Family::counter("aws_sdk_go_request_attempt_total", "Attempts of calls", AWS_CALL);
const AWS_ATTEMPT_DURATION: Family<3> =
    Family::histogram("aws_sdk_go_request_attempt_duration_seconds", "The time of one attempt", AWS_CALL, AWS_TIMES);

/// A request that the Cluster port has finished.
pub struct ApiRequest<'a> {
    /// `GET`, `LIST`, `WATCH`, `CREATE`, `PATCH` or `DELETE`.
    pub verb: &'a str,
    pub kind: Option<Kind>,
    pub subresource: &'a str,
    /// `None` if no answer came.
    pub status: Option<u16>,
    pub took: Duration,
}

/// A call that the Cloud port has finished.
pub struct AwsRequest<'a> {
    /// As the SDK names them, such as `EC2` and `CreateFleet`.
    pub service: &'a str,
    pub action: &'a str,
    /// The HTTP status of each, or 0 if no answer came, and its time.
    pub attempts: &'a [(u16, Duration)],
    pub took: Duration,
}

/// What Karpenter calls these operations of its cloud provider.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CloudMethod {
    Create,
    Delete,
    Get,
    List,
}

#[derive(Clone, Copy)]
pub(crate) enum Planner {
    Provision { pods: usize },
    Search { pods: usize },
    Rehearsal,
}

impl Metrics {
    pub fn note_api_request(&self, ApiRequest { verb, kind, subresource, status, took }: ApiRequest) {
        let method = match verb {
            "LIST" | "WATCH" => "GET",
            "CREATE" => "POST",
            same => same,
        };
        self.of(&API_REQUESTS, [&status.map_or("<error>".to_owned(), |code| code.to_string()), method]).inc();
        if let Some(Kind { group, version, plural, .. }) = kind.filter(|_| verb != "WATCH") {
            self.of(&API_DURATION, [verb, group, version, plural, subresource]).observe(took.as_secs_f64());
        }
    }

    pub fn note_aws_request(&self, AwsRequest { service, action, attempts, took }: AwsRequest) {
        let outcome = attempts.last().map_or(0, |(status, _)| *status).to_string();
        let call = [service, action, &outcome];
        self.of(&AWS_REQUESTS, call).inc();
        self.of(&AWS_DURATION, call).observe(took.as_secs_f64());
        self.of(&AWS_RETRIES, call).observe(attempts.len().saturating_sub(1) as f64);
        for (status, took) in attempts {
            self.of(&AWS_ATTEMPTS, [service, action, &status.to_string()]).inc();
            self.of(&AWS_ATTEMPT_DURATION, call).observe(took.as_secs_f64());
        }
    }

    /// `error` is Karpenter's name for the failure, which is empty for most.
    pub(crate) fn note_cloud_error(&self, method: CloudMethod, error: &str) {
        self.of(&karpenter::CLOUD_ERRORS, [method.caller(), &format!("{method:?}"), "aws", error]).inc();
    }

    pub(crate) async fn time_cloud<T>(&self, method: CloudMethod, call: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let outcome = call.await;
        let labels = [method.caller(), &format!("{method:?}"), "aws"];
        self.of(&karpenter::CLOUD_DURATION, labels).observe(began.elapsed().as_secs_f64());
        if let Some(batcher) = method.batcher() {
            self.of(&karpenter::BATCH_SIZE, [batcher]).observe(1.0);
            self.of(&karpenter::BATCH_TIME, [batcher]).observe(0.0);
        }
        outcome
    }

    /// Times the call, and counts it if it fails.
    pub(crate) async fn cloud<T>(
        &self,
        method: CloudMethod,
        call: impl Future<Output = Result<T, CloudError>>,
    ) -> Result<T, CloudError> {
        self.time_cloud(method, call).await.inspect_err(|error| {
            let is_gone = error.code == "InvalidInstanceID.NotFound";
            self.note_cloud_error(method, if is_gone { "NodeClaimNotFoundError" } else { "" });
        })
    }

    /// Also says how long it took.
    pub(crate) async fn time_plan<T>(&self, planner: Planner, plan: impl Future<Output = T>) -> (T, Duration) {
        let (actor, purpose, pods) = match planner {
            Planner::Provision { pods } => (ActorName::Provisioner, "provision", Some(pods)),
            Planner::Search { pods } => (ActorName::Disruption, "search", Some(pods)),
            // Many run at once, so they have no share in the gauges.
            Planner::Rehearsal => (ActorName::Disruption, "rehearsal", None),
        };
        let (began, actor) = (Instant::now(), [actor.as_str()]);
        let (depth, unfinished) =
            (self.of(&karpenter::PODS_IN_PLAN, actor), self.of(&karpenter::UNFINISHED_PLAN, actor));
        if let Some(pods) = pods {
            depth.set(pods as f64);
            unfinished.count_from(began);
        }
        let (outcome, took) = (plan.await, began.elapsed());
        if pods.is_some() {
            depth.set(0.0);
            unfinished.set(0.0);
        }
        self.of(&karpenter::PLAN_DURATION, actor).observe(took.as_secs_f64());
        self.of(&own::PLANNING, [purpose]).observe(took.as_secs_f64());
        (outcome, took)
    }
}

impl CloudMethod {
    fn caller(self) -> &'static str {
        if matches!(self, Self::List) { ActorName::Collector } else { ActorName::Lifecycle }.as_str()
    }

    fn batcher(self) -> Option<&'static str> {
        match self {
            Self::Create => Some("create_fleet"),
            Self::Delete => Some("terminate_instances"),
            Self::Get => Some("describe_instances"),
            Self::List => None,
        }
    }
}
