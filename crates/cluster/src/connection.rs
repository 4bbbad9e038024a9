//! Finding the API server and the credentials for it.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::Config;
use kube::config::{InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError};

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig (KUBECONFIG, or ~/.kube/config)")]
    Kubeconfig(#[from] KubeconfigError),
    #[error("the kubeconfig has no {what} {name:?}{}", listed(.known))]
    Unknown { what: &'static str, name: String, known: Vec<String> },
    #[error("the kubeconfig has no current context: choose one with --context{}", listed(.0))]
    NoContext(Vec<String>),
    #[error("there is no kubeconfig at {0}")]
    NoKubeconfig(String),
    #[error("cannot use the pod's service account")]
    InCluster(#[from] InClusterError),
    #[error("cannot read the certificate authority {}", .0.display())]
    Authority(PathBuf, #[source] std::io::Error),
    #[error("cannot make a Kubernetes client")]
    Client(#[source] Box<kube::Error>),
    #[error("cannot start a thread")]
    Thread(#[source] std::io::Error),
}

fn listed(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!(" (it has {})", names.join(", ")) }
}

pub(crate) struct Connection {
    pub config: Config,
    /// The file's own bytes in base64. kube keeps only the parsed certificates, and node class hashes need the text.
    pub authority: Option<String>,
}

impl Connection {
    /// A kubeconfig that is named but broken is an error, never a reason to try another cluster.
    pub async fn from_environment() -> Result<Self, ConnectError> {
        let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        if is_set("KUBECONFIG") || !is_set("KUBERNETES_SERVICE_HOST") {
            return Self::from_kubeconfig(Kubeconfig::read()?).await;
        }
        Self::in_cluster()
    }

    pub fn in_cluster() -> Result<Self, ConnectError> {
        let config = Config::incluster()?;
        let authority = config.root_cert_file.as_deref().map(encode_file).transpose()?;
        Ok(Self { config, authority })
    }

    pub async fn from_kubeconfig(file: Kubeconfig) -> Result<Self, ConnectError> {
        let config = Config::from_custom_kubeconfig(file.clone(), &KubeConfigOptions::default()).await?;
        let context = file.contexts.iter().find(|context| Some(&context.name) == file.current_context.as_ref());
        let name = context.and_then(|context| context.context.as_ref()).map(|context| &context.cluster);
        let cluster =
            file.clusters.iter().find(|cluster| Some(&cluster.name) == name).and_then(|it| it.cluster.as_ref());
        let authority = match cluster.map(|it| (&it.certificate_authority_data, &it.certificate_authority)) {
            Some((Some(data), _)) => Some(data.split_whitespace().collect()),
            Some((None, Some(path))) => Some(encode_file(Path::new(path))?),
            _ => None,
        };
        Ok(Self { config, authority })
    }
}

fn encode_file(path: &Path) -> Result<String, ConnectError> {
    let pem = std::fs::read(path).map_err(|error| ConnectError::Authority(path.into(), error))?;
    Ok(BASE64_STANDARD.encode(pem))
}
