//! kubectl's ways of choosing a cluster and a user.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use kube::config::Kubeconfig;

use crate::connection::{ConnectError, Connection};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// In place of the files that `KUBECONFIG` lists, or of `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    pub as_uid: Option<String>,
    /// Of each request.
    pub timeout: Option<Duration>,
}

impl Selection {
    pub(crate) async fn connect(&self) -> Result<(Connection, String), ConnectError> {
        let (mut connection, title) = match self.read() {
            Ok(mut file) => {
                let context = self.choose(&mut file)?;
                (Connection::from_kubeconfig(file).await?, format!("context {context}"))
            }
            Err(ConnectError::NoKubeconfig(_)) if self.may_use_service_account() => {
                (Connection::in_cluster()?, "this pod's cluster".to_owned())
            }
            Err(error) => return Err(error),
        };
        if self.as_user.is_some() {
            let user = &mut connection.config.auth_info;
            (user.impersonate, user.impersonate_uid) = (self.as_user.clone(), self.as_uid.clone());
            user.impersonate_groups = Some(self.as_groups.clone());
        }
        Ok((connection, title))
    }

    /// Whoever names a cluster must not be given another.
    fn may_use_service_account(&self) -> bool {
        let is_set = |variable| env::var_os(variable).is_some_and(|value| !value.is_empty());
        let is_named = self.kubeconfig.is_some() || self.context.is_some() || self.cluster.is_some();
        is_set("KUBERNETES_SERVICE_HOST") && !is_set("KUBECONFIG") && !is_named && self.user.is_none()
    }

    /// Of several files, those that do not exist are skipped, and the first to define a name wins.
    fn read(&self) -> Result<Kubeconfig, ConnectError> {
        let paths: Vec<_> = match (&self.kubeconfig, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(list)) => env::split_paths(&list).collect(),
            (None, None) => vec![env::home_dir().unwrap_or_default().join(".kube/config")],
        };
        let mut present = paths.iter().filter(|path| path.exists()).peekable();
        if present.peek().is_none() {
            let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            return Err(ConnectError::NoKubeconfig(names.join(" or ")));
        }
        present.try_fold(Kubeconfig::default(), |merged, path| {
            let mut file = Kubeconfig::read_from(path)?;
            file.current_context.take_if(|name| name.is_empty());
            Ok(merged.merge(file)?)
        })
    }

    /// Makes the choice the file's current context, and returns that context's name.
    fn choose(&self, file: &mut Kubeconfig) -> Result<String, ConnectError> {
        let contexts: Vec<_> = file.contexts.iter().map(|it| it.name.clone()).collect();
        let Some(name) = self.context.clone().or(file.current_context.take()) else {
            return Err(ConnectError::NoContext(contexts));
        };
        for (what, wanted, known) in [
            ("context", Some(&name), contexts),
            ("cluster", self.cluster.as_ref(), file.clusters.iter().map(|it| it.name.clone()).collect()),
            ("user", self.user.as_ref(), file.auth_infos.iter().map(|it| it.name.clone()).collect()),
        ] {
            if let Some(name) = wanted.filter(|name| !known.contains(name)) {
                return Err(ConnectError::Unknown { what, name: name.clone(), known });
            }
        }
        for context in file.contexts.iter_mut().filter(|it| it.name == name).filter_map(|it| it.context.as_mut()) {
            context.cluster = self.cluster.clone().unwrap_or(std::mem::take(&mut context.cluster));
            context.user = self.user.clone().or(context.user.take());
        }
        file.current_context = Some(name.clone());
        Ok(name)
    }
}
