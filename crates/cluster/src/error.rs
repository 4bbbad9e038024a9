use std::error::Error;

use kube::core::Status;
use tenon_actors::ports::ClusterError;

pub(crate) fn from_status(status: Status) -> ClusterError {
    match status.code {
        404 => ClusterError::NotFound,
        409 => ClusterError::Conflict,
        410 => ClusterError::Expired,
        code @ 400..500 => ClusterError::Refused { code, message: status.message },
        code => ClusterError::Unavailable(format!("the API server answered with status {code}: {}", status.message)),
    }
}

pub(crate) fn from_kube(error: kube::Error) -> ClusterError {
    match error {
        kube::Error::Api(status) => from_status(*status),
        other => broken(&other),
    }
}

/// The outer errors say only which layer failed, so the innermost cause is named too.
pub(crate) fn broken(error: &(dyn Error + 'static)) -> ClusterError {
    let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    ClusterError::Unavailable(format!("no answer from the API server: {error}{cause}"))
}

pub(crate) fn unreadable(error: serde_json::Error) -> ClusterError {
    ClusterError::Unavailable(format!("the API server's answer is unreadable: {error}"))
}

/// The request was never sent.
pub(crate) fn malformed(error: impl Error) -> ClusterError {
    ClusterError::Refused { code: 400, message: error.to_string() }
}
