//! Sorts the SDK's errors by what a caller may conclude from them.

use std::error::Error;
use std::iter::successors;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aws_sdk_ec2::config::http::HttpResponse;
use aws_sdk_ec2::config::interceptors::FinalizerInterceptorContextRef;
use aws_sdk_ec2::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_ec2::error::{BoxError, BuildError, ProvideErrorMetadata, SdkError};
use aws_sdk_ec2::operation::create_fleet::CreateFleetError;
use tenon_actors::ports::{CloudError, CloudFailure};

pub(crate) type Reply<T> = Result<T, CloudError>;

/// Those that the SDK retries as throttles, and both names of one of SQS's that it does not know.
const THROTTLES: [&str; 14] = [
    "BandwidthLimitExceeded",
    "EC2ThrottledException",
    "KMS.ThrottlingException",
    "KmsThrottled",
    "LimitExceededException",
    "PriorRequestNotComplete",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "SlowDown",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
];

/// Errors that may come with a client's status, and say nothing against the request itself.
const PASSING_FAULTS: [&str; 9] = [
    "ConcurrentModification",
    "ExpiredNextTokenException",
    "ExpiredToken",
    "ExpiredTokenException",
    "InternalErrorException",
    "InternalServerError",
    "RequestExpired",
    "RequestTimeout",
    "RequestTimeoutException",
];

/// For `map_err`: names the call in the message.
pub(crate) fn failed<E>(call: &'static str) -> impl FnOnce(SdkError<E>) -> CloudError
where
    E: Error + ProvideErrorMetadata + 'static,
{
    move |error| {
        let response = error.raw_response();
        let (code, message) = match (error.code(), &error, response) {
            (Some(code), _, _) => (code, error.message().unwrap_or("no message").to_owned()),
            (None, SdkError::TimeoutError(_), _) => ("Timeout", causes(&error)),
            (None, _, Some(response)) => ("BadReply", format!("HTTP {}: {}", response.status(), causes(&error))),
            (None, _, None) => ("RequestFailed", causes(&error)),
        };
        CloudError::new(failure(response, error.code()), code, format!("{call}: {message}"))
    }
}

/// A reply that reported success, but that nothing can be concluded from.
pub(crate) fn bad_reply(message: &str) -> CloudError {
    CloudError::new(CloudFailure::Unavailable, "BadReply", message)
}

/// EC2 answers a dry run that would have worked with an error.
pub(crate) fn dry_run_verdict<T>(reply: Reply<T>) -> Reply<()> {
    match reply {
        Err(error) if error.code == "DryRunOperation" => Ok(()),
        Err(error) => Err(error),
        Ok(_) => Err(bad_reply("a dry run was answered as if it were a launch")),
    }
}

pub(crate) fn unbuildable(error: BuildError) -> CloudError {
    CloudError::new(CloudFailure::Refused, "BadRequest", causes(&error))
}

/// An error with no code did not come from AWS, whatever its status: a proxy's 403 is no refusal.
fn failure(response: Option<&HttpResponse>, code: Option<&str>) -> CloudFailure {
    match (response.map(|response| response.status().as_u16()), code) {
        (Some(429), _) => CloudFailure::Throttled,
        (_, Some(code)) if THROTTLES.contains(&code) => CloudFailure::Throttled,
        (Some(400..500), Some(code)) if !PASSING_FAULTS.contains(&code) => CloudFailure::Refused,
        _ => CloudFailure::Unavailable,
    }
}

/// The SDK's own rendering of the chain also dumps the whole response.
fn causes(error: &(dyn Error + 'static)) -> String {
    let mut causes: Vec<_> = successors(Some(error), |&error| error.source()).map(ToString::to_string).collect();
    causes.dedup();
    causes.join(": ")
}

/// Watches the attempts of one CreateFleet. The SDK reports only the last, but if an earlier one went unanswered
/// there may be an instance, however the last was refused.
#[derive(Clone, Debug, Default)]
pub(crate) struct FleetAttempts {
    any_in_doubt: Arc<AtomicBool>,
}

impl FleetAttempts {
    pub(crate) fn judge(&self, last: CloudError) -> CloudError {
        let in_doubt = self.any_in_doubt.load(Ordering::Relaxed);
        CloudError { failure: if in_doubt { CloudFailure::Unavailable } else { last.failure }, ..last }
    }
}

impl Intercept for FleetAttempts {
    fn name(&self) -> &'static str {
        "FleetAttempts"
    }

    fn read_after_attempt(
        &self,
        attempt: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(Err(error)) = attempt.output_or_error() {
            let code = error.as_operation_error().and_then(|error| error.downcast_ref::<CreateFleetError>()?.code());
            if failure(attempt.response(), code) == CloudFailure::Unavailable {
                self.any_in_doubt.store(true, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}
