//! Retries, timeouts, and what each error lets a caller conclude.

use std::time::Duration;

use tenon_actors::metrics::{Exporter, Metrics};
use tenon_actors::ports::CloudFailure::{Refused, Throttled, Unavailable};
use tenon_actors::ports::{Cloud, CloudError};
use tenon_ec2::wire::Tags;

use crate::scenario::{Scenario, with_cloud};

#[test]
fn a_throttle_is_tried_three_times_and_then_reported() {
    with_cloud(async |server, cloud| {
        for _ in 0..3 {
            server.ec2_error(503, "RequestLimitExceeded", "slow down");
        }
        let error = cloud.create_tags("i-1", &Tags::new()).await.unwrap_err();
        assert_eq!(error, CloudError::new(Throttled, "RequestLimitExceeded", "CreateTags: slow down"));
        assert_eq!(server.requests().len(), 3);
    });
}

#[test]
fn a_throttle_or_a_server_error_that_passes_is_not_reported() {
    with_cloud(async |server, cloud| {
        server.ec2_error(503, "RequestLimitExceeded", "slow down");
        server.ec2_error(500, "InternalError", "oops");
        server.ec2("CreateTags", "");
        assert_eq!(cloud.create_tags("i-1", &Tags::new()).await, Ok(()));
    });
}

#[test]
fn the_metrics_count_a_call_once_and_each_of_its_attempts() {
    with_cloud(async |server, cloud| {
        server.ec2_error(503, "RequestLimitExceeded", "slow down");
        server.ec2("CreateTags", "");
        server.ec2_error(500, "InternalError", "oops");
        let (metrics, mut text) = (Metrics::default(), Vec::new());
        let cloud = cloud.with_metrics(&metrics);
        cloud.create_tags("i-1", &Tags::new()).await.unwrap();
        cloud.terminate_instance("i-1").await.unwrap_err();
        Exporter::from(metrics).scrape().await.write(&mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        for (series, action, code) in [
            ("total", "CreateTags", 200),
            ("retry_count_sum", "CreateTags", 200),
            ("attempt_total", "CreateTags", 200),
            ("attempt_total", "CreateTags", 503),
            ("attempt_total", "TerminateInstances", 500),
        ] {
            let line =
                format!("aws_sdk_go_request_{series}{{service=\"EC2\",action=\"{action}\",code=\"{code}\"}} 1\n");
            assert!(text.contains(&line), "{line} is not in {text}");
        }
    });
}

#[test]
fn a_termination_is_tried_once_only() {
    with_cloud(async |server, cloud| {
        server.ec2_error(500, "InternalError", "oops");
        assert_eq!(cloud.terminate_instance("i-1").await.unwrap_err().failure, Unavailable);
        assert_eq!(server.requests().len(), 1);
    });
}

#[test]
fn a_refusal_is_not_retried() {
    with_cloud(async |server, cloud| {
        server.ec2_error(400, "InvalidInstanceID.NotFound", "no i-1");
        let error = cloud.terminate_instance("i-1").await.unwrap_err();
        assert_eq!(error, CloudError::new(Refused, "InvalidInstanceID.NotFound", "TerminateInstances: no i-1"));
        assert_eq!(server.requests().len(), 1);
    });
}

#[test]
fn errors_are_sorted_by_status_and_code() {
    Scenario::new().without_retries().with_cloud(async |server, cloud| {
        for (status, code, failure) in [
            (403, "UnauthorizedOperation", Refused),
            (400, "RequestExpired", Unavailable),
            (500, "InternalError", Unavailable),
            (409, "ConcurrentModification", Unavailable),
            (400, "InternalServerError", Unavailable),
            (400, "RequestTimeoutException", Unavailable),
            (400, "Throttling", Throttled),
            (400, "EC2ThrottledException", Throttled),
            (400, "PriorRequestNotComplete", Throttled),
            (429, "SomeNewThrottle", Throttled),
        ] {
            server.ec2_error(status, code, "why");
            let error = cloud.terminate_instance("i-1").await.unwrap_err();
            assert_eq!((error.failure, error.code.as_str()), (failure, code));
        }
    });
}

#[test]
fn a_reply_that_is_not_from_aws_is_neither_a_refusal_nor_an_empty_listing() {
    Scenario::new().without_retries().with_cloud(async |server, cloud| {
        for status in [200, 403, 502] {
            server.reply(status, "<html>Blocked by the firewall</html>");
            let error = cloud.describe_instances(&[]).await.unwrap_err();
            assert_eq!((error.failure, error.code.as_str()), (Unavailable, "BadReply"));
            assert!(error.message.starts_with(&format!("DescribeInstances: HTTP {status}")), "{error}");
        }
    });
}

#[test]
fn a_call_that_is_never_answered_times_out() {
    Scenario::new().without_retries().with_cloud(async |server, cloud| {
        server.hang();
        let outcome = tokio::time::timeout(Duration::from_secs(3600), cloud.terminate_instance("i-1")).await;
        let error = outcome.expect("the call has a timeout of its own").unwrap_err();
        assert_eq!((error.failure, error.code.as_str()), (Unavailable, "Timeout"));
    });
}

#[test]
fn a_failed_connection_is_reported_with_its_cause() {
    // The server speaks no TLS.
    Scenario::new().set("AWS_ENDPOINT_URL", "https://{server}").without_retries().with_cloud(async |_, cloud| {
        let error = cloud.terminate_instance("i-1").await.unwrap_err();
        assert_eq!((error.failure, error.code.as_str()), (Unavailable, "RequestFailed"));
        assert!(error.message.contains("corrupt message"), "{error}");
    });
}
