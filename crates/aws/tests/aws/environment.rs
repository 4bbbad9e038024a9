//! The region, credentials and proxies, as the environment sets them.

use serde_json::json;
use tenon_actors::ports::{Cloud, CloudFailure, Kind};
use tenon_aws::AwsCloud;

use crate::scenario::{Scenario, VIA_PROXY, with_cloud};
use crate::server::Server;

const ROLE: &str = "arn:aws:iam::123456789012:role/controller";

fn irsa() -> Scenario {
    Scenario::new().token_file("AWS_WEB_IDENTITY_TOKEN_FILE", "projected-token").set("AWS_ROLE_ARN", ROLE)
}

fn grant_web_identity(server: &Server) {
    server.query(
        "AssumeRoleWithWebIdentity",
        "<Credentials><AccessKeyId>irsa-key</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>
         <SessionToken>irsa-session</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>
         <AssumedRoleUser><Arn>arn:aws:sts::123456789012:assumed-role/controller/session</Arn></AssumedRoleUser>",
    );
}

fn pod_identity() -> Scenario {
    Scenario::new()
        .token_file("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "agent-token")
        .set("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://{server}/v1/credentials")
}

fn grant_pod_identity(server: &Server) {
    let expiration = "2999-01-01T00:00:00Z";
    server.reply(
        200,
        json!({"AccessKeyId": "pod-key", "SecretAccessKey": "secret", "Token": "pod-session", "Expiration": expiration}),
    );
}

async fn call_ec2(server: &Server, cloud: &AwsCloud) {
    server.ec2("TerminateInstances", "");
    cloud.terminate_instance("i-1").await.unwrap();
}

#[test]
fn the_cloud_supports_ec2_node_classes() {
    with_cloud(async |_, cloud| {
        let kinds: Vec<_> = cloud.supported_node_classes().iter().map(|class| class.kind).collect();
        assert_eq!(kinds, [Kind::v1("karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses")]);
    });
}

#[test]
fn static_keys_sign_for_the_configured_region() {
    Scenario::new().set("AWS_REGION", "eu-west-3").with_cloud(async |server, cloud| {
        call_ec2(server, &cloud).await;
        let [call] = server.take();
        assert_eq!(call.signed_as(), ["static-key", "eu-west-3", "ec2"]);
        assert_eq!(cloud.region(), "eu-west-3");
    });
}

async fn start_up_names_the_region_variable(_: &Server) {
    let error = AwsCloud::from_environment().await.err().unwrap();
    assert!(error.to_string().contains("AWS_REGION"), "{error}");
}

#[test]
fn no_region_stops_start_up() {
    Scenario::new().unset("AWS_REGION").run(start_up_names_the_region_variable);
}

#[test]
fn an_empty_region_stops_start_up() {
    Scenario::new().set("AWS_REGION", "").run(start_up_names_the_region_variable);
}

#[test]
fn irsa_exchanges_the_token_once_for_all_services() {
    irsa().with_cloud(async |server, cloud| {
        grant_web_identity(server);
        call_ec2(server, &cloud).await;
        server.query("DeleteInstanceProfile", "");
        cloud.delete_instance_profile("nodes").await.unwrap();

        let [exchange, ec2, iam] = server.take();
        assert_eq!(exchange.parameter("Action").unwrap(), "AssumeRoleWithWebIdentity");
        assert_eq!(exchange.parameter("RoleArn").unwrap(), ROLE);
        assert_eq!(exchange.parameter("WebIdentityToken").unwrap(), "projected-token");
        assert_eq!(ec2.signed_as(), ["irsa-key", "us-east-1", "ec2"]);
        assert_eq!(ec2.header("x-amz-security-token"), Some("irsa-session"));
        assert_eq!(iam.signed_as(), ["irsa-key", "us-east-1", "iam"]);
    });
}

#[test]
fn a_role_that_cannot_be_assumed_is_reported_with_its_cause() {
    irsa().without_retries().with_cloud(async |server, cloud| {
        server.query_error(403, "AccessDenied");
        let error = cloud.terminate_instance("i-1").await.unwrap_err();
        assert_eq!((error.failure, error.code.as_str()), (CloudFailure::Unavailable, "RequestFailed"));
        assert!(error.message.contains("about AccessDenied"), "{error}");
    });
}

#[test]
fn pod_identity_presents_the_token_to_the_agent() {
    pod_identity().with_cloud(async |server, cloud| {
        grant_pod_identity(server);
        call_ec2(server, &cloud).await;
        let [agent, ec2] = server.take();
        assert_eq!((agent.head.uri.path(), agent.header("authorization")), ("/v1/credentials", Some("agent-token")));
        assert_eq!(ec2.signed_as(), ["pod-key", "us-east-1", "ec2"]);
        assert_eq!(ec2.header("x-amz-security-token"), Some("pod-session"));
    });
}

fn credential_process(script: &str) -> Scenario {
    let profile = "[profile tool]\ncredential_process = /bin/sh {home}/script\n";
    let files = Scenario::new().without_keys().file("script", script).file("config", profile);
    files.set("AWS_CONFIG_FILE", "{home}/config").set("AWS_PROFILE", "tool")
}

#[test]
fn a_profiles_credential_process_gives_the_keys() {
    let keys = json!({"Version": 1, "AccessKeyId": "tool-key", "SecretAccessKey": "secret", "SessionToken": "session"});
    credential_process(&format!("echo '{keys}'")).with_cloud(async |server, cloud| {
        call_ec2(server, &cloud).await;
        let [ec2] = server.take();
        assert_eq!((ec2.signed_as()[0], ec2.header("x-amz-security-token")), ("tool-key", Some("session")));
    });
}

#[test]
fn a_credential_process_that_fails_is_reported_with_its_words() {
    credential_process("echo 'sign in first' >&2; exit 1").without_retries().with_cloud(async |_, cloud| {
        let error = cloud.terminate_instance("i-1").await.unwrap_err();
        assert!(error.failure == CloudFailure::Unavailable && error.message.contains("sign in first"), "{error}");
    });
}

#[test]
fn a_proxy_carries_sts_and_service_calls() {
    irsa().proxy("HTTP_PROXY").with_cloud(async |server, cloud| {
        grant_web_identity(server);
        call_ec2(server, &cloud).await;
        let [exchange, ec2] = server.take();
        assert_eq!([exchange.header("via"), ec2.header("via")], [Some(VIA_PROXY); 2]);
    });
}

#[test]
fn no_proxy_bypasses_the_proxy() {
    irsa().proxy("HTTP_PROXY").set("NO_PROXY", ".internal,127.0.0.0/8").with_cloud(async |server, cloud| {
        grant_web_identity(server);
        call_ec2(server, &cloud).await;
        let [exchange, ec2] = server.take();
        assert_eq!([exchange.header("via"), ec2.header("via")], [None; 2]);
    });
}

#[test]
fn a_no_proxy_entry_with_a_port_bypasses_the_proxy_for_that_port_alone() {
    let scenario = irsa().set("AWS_ENDPOINT_URL_EC2", "http://localhost:{port}").proxy("HTTP_PROXY");
    scenario.set("no_proxy", "*.internal,{server},localhost:1").with_cloud(async |server, cloud| {
        grant_web_identity(server);
        call_ec2(server, &cloud).await;
        let [exchange, ec2] = server.take();
        assert_eq!([exchange.header("via"), ec2.header("via")], [None, Some(VIA_PROXY)]);
    });
}

#[test]
fn the_pod_identity_token_never_goes_to_the_proxy() {
    // The services must be another host than the agent. The proxy sends every name to the same server.
    pod_identity().set("AWS_ENDPOINT_URL", "http://localhost:{port}").proxy("HTTP_PROXY").with_cloud(
        async |server, cloud| {
            grant_pod_identity(server);
            call_ec2(server, &cloud).await;
            let [agent, ec2] = server.take();
            assert_eq!([agent.header("via"), ec2.header("via")], [None, Some(VIA_PROXY)]);
        },
    );
}

#[test]
fn an_https_endpoint_is_tunnelled_through_the_https_proxy() {
    let scenario = Scenario::new().set("AWS_ENDPOINT_URL", "https://{server}").proxy("HTTPS_PROXY").without_retries();
    scenario.with_cloud(async |server, cloud| {
        server.reply(403, "");
        let error = cloud.terminate_instance("i-1").await.unwrap_err();
        assert_eq!(error.failure, CloudFailure::Unavailable);
        assert!(error.message.contains("tunnel"), "{error}");
        let [connect] = server.take();
        assert_eq!((connect.head.method.as_str(), connect.header("via")), ("CONNECT", Some(VIA_PROXY)));
    });
}
