//! The launch templates that are known to exist. A wrong entry costs a launch one more round trip.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures::future::join_all;
use jiff::Timestamp;
use tenon_ec2::{NamedTemplate, TEMPLATE_NOT_FOUND, TEMPLATE_PREFIX, failure_reason, tags};
use tenon_model::after;
use tokio::sync::OnceCell;
use tracing::{debug, warn};

use super::pacer::Pacer;
use crate::ports::{Cloud, CloudError};
use crate::{Clock, Config};

/// Far longer than a launch may take, so that an earlier leader's attempts can still be replayed.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 60);
const SWEEP_EVERY: Duration = Duration::from_secs(10 * 60);

struct Entry {
    /// Launches that need the same new template wait for one call.
    exists: Arc<OnceCell<()>>,
    last_used: Timestamp,
}

pub(crate) struct Templates {
    cloud: Arc<dyn Cloud>,
    cluster_name: String,
    clock: Clock,
    known: DashMap<String, Entry>,
    creates: Pacer,
    deletes: Pacer,
}

impl Templates {
    pub(super) fn new(cloud: Arc<dyn Cloud>, config: &Config, clock: Clock) -> Self {
        let pacer = || Pacer::new(50, 5, clock, config.seed);
        let cluster_name = config.cluster_name.clone();
        Self { cloud, cluster_name, clock, known: DashMap::new(), creates: pacer(), deletes: pacer() }
    }

    /// Creates those that are not known to exist, all at once.
    pub async fn ensure(&self, templates: &[NamedTemplate]) -> Result<(), CloudError> {
        join_all(templates.iter().map(|template| self.ensure_one(template))).await.into_iter().collect()
    }

    async fn ensure_one(&self, NamedTemplate { name, contents }: &NamedTemplate) -> Result<(), CloudError> {
        let create =
            async || match self.creates.call(async || self.cloud.create_launch_template(name, contents).await).await {
                Err(error) if error.code == "InvalidLaunchTemplateName.AlreadyExistsException" => Ok(()),
                created => created.inspect(|()| debug!(template = name, "created a launch template")),
            };
        self.touch(name).get_or_try_init(create).await.copied()
    }

    pub(super) fn touch(&self, name: &str) -> Arc<OnceCell<()>> {
        let last_used = self.clock.now();
        let mut entry =
            self.known.entry(name.to_owned()).or_insert_with(|| Entry { exists: Arc::default(), last_used });
        entry.last_used = last_used;
        entry.exists.clone()
    }

    pub fn forget(&self, name: &str) {
        self.known.remove(name);
    }

    async fn list(&self, class: Option<&str>) -> Result<Vec<String>, CloudError> {
        let mut names = self.cloud.describe_launch_templates(&tags::launched_from(&self.cluster_name, class)).await?;
        names.retain(|name| name.starts_with(TEMPLATE_PREFIX));
        names.sort();
        Ok(names)
    }

    async fn delete(&self, name: &str) -> Result<(), CloudError> {
        self.forget(name);
        match self.deletes.call(async || self.cloud.delete_launch_template(name).await).await {
            Err(error) if failure_reason(&error.code, "") == TEMPLATE_NOT_FOUND => Ok(()),
            deleted => deleted.inspect(|()| debug!(template = name, "deleted a launch template")),
        }
    }

    pub async fn delete_of_class(&self, class: &str) -> Result<(), CloudError> {
        for name in self.list(Some(class)).await? {
            self.delete(&name).await?;
        }
        Ok(())
    }

    /// Adopts the cluster's templates, as if used just now, and deletes those that have long been idle.
    async fn sweep(&self) -> Result<(), CloudError> {
        let names = self.list(None).await?;
        let is_idle = |entry: &Entry| self.clock.now() >= after(entry.last_used, KEPT_UNUSED);
        for name in &names {
            let found = || Entry { exists: Arc::new(OnceCell::from(())), last_used: self.clock.now() };
            self.known.entry(name.clone()).or_insert_with(found);
        }
        let mut result = Ok(());
        for name in &names {
            if self.known.get(name).is_some_and(|entry| is_idle(&entry)) {
                result = result.and(self.delete(name).await);
            }
        }
        self.known.retain(|name, entry| !is_idle(entry) || names.binary_search(name).is_ok());
        result
    }

    pub(super) async fn sweep_for_ever(&self) {
        loop {
            if let Err(error) = self.sweep().await {
                warn!(%error, "cannot clean up launch templates");
            }
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }
}
