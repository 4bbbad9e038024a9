//! The one HTTP client that every service and credential provider shares.
//!
//! Left alone, the SDK builds a connection pool and a trust store for each of them. Given a client that honours the
//! proxy variables, it would also send the Pod Identity token and instance metadata requests to the proxy.

use std::env;
use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use http::uri::{Authority, Uri};

use crate::no_proxy::NoProxy;
use crate::{SetupError, trust};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const LOCAL_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const LOCAL_READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Instance metadata over IPv4 and IPv6, and the ECS agent.
const FIXED_LOCAL_AGENTS: [&str; 3] = ["http://169.254.169.254", "http://[fd00:ec2::254]", "http://169.254.170.2"];

/// Where EKS says that the Pod Identity agent is. The SDK accepts plain HTTP here only for a local address.
const AGENT_VARIABLE: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

pub(crate) fn shared_client() -> Result<SharedHttpClient, SetupError> {
    let (tls, no_proxy) = (trust::from_environment()?, NoProxy::from_environment());
    let remote = HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build();
    let local =
        HttpConnectorSettings::builder().connect_timeout(LOCAL_CONNECT_TIMEOUT).read_timeout(LOCAL_READ_TIMEOUT);
    let agent = env::var(AGENT_VARIABLE).ok();
    let router = SharedHttpConnector::new(Router {
        local_agents: FIXED_LOCAL_AGENTS.into_iter().chain(agent.as_deref()).filter_map(plain_http_authority).collect(),
        local: connector(local.build(), ProxyConfig::disabled(), &tls),
        direct: (!no_proxy.is_empty()).then(|| (no_proxy, connector(remote.clone(), ProxyConfig::disabled(), &tls))),
        remote: connector(remote, ProxyConfig::from_env(), &tls),
    });
    Ok(http_client_fn(move |_, _| router.clone()))
}

fn connector(settings: HttpConnectorSettings, proxy: ProxyConfig, tls: &TlsContext) -> Connector {
    Connector::builder()
        .connector_settings(settings)
        .proxy_config(proxy)
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
        .tls_context(tls.clone())
        .build()
}

fn plain_http_authority(uri: &str) -> Option<Authority> {
    uri.parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("http"))?.into_parts().authority
}

#[derive(Debug)]
struct Router {
    local_agents: Vec<Authority>,
    local: Connector,
    direct: Option<(NoProxy, Connector)>,
    remote: Connector,
}

impl HttpConnector for Router {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let is_local = plain_http_authority(request.uri()).is_some_and(|to| self.local_agents.contains(&to));
        match &self.direct {
            _ if is_local => self.local.call(request),
            Some((no_proxy, direct)) if no_proxy.covers(request.uri()) => direct.call(request),
            _ => self.remote.call(request),
        }
    }
}
