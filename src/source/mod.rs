//! Where a command's objects come from: a live cluster or files, and then the manifests of a change.

mod admission;
mod apply;
mod budgets;
mod daemons;
mod live;
mod members;
mod omissions;
pub mod progress;
mod scalers;
mod store;
#[cfg(test)]
mod tests;
mod workloads;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use tenon_actors::ports::{Json, Kind};
use tenon_api::manifests::{self, DEFAULT_NAMESPACE, Essentials, Scaler};
use tenon_cluster::Selection;
use tenon_model::whole_seconds;

pub use self::store::{Store, digest};

const CLUSTER_FLAGS: [&str; 8] =
    ["kubeconfig", "context", "cluster", "user", "as_user", "as_group", "as_uid", "request_timeout"];

#[derive(clap::Args, Default)]
#[group(id = "source")]
#[command(next_help_heading = "Where to read")]
pub struct Args {
    /// In place of a cluster: manifests, a dump or a snapshot, as a file, a folder, or - for standard input. May be
    /// repeated
    #[arg(short = 'f', long = "filename", value_name = "PATH", global = true, conflicts_with_all = CLUSTER_FLAGS)]
    paths: Vec<PathBuf>,
    /// The namespace of a pod that is named without one, and of manifests that have none
    #[arg(short, long, value_name = "NAME", global = true)]
    namespace: Option<String>,
    /// In place of the files that KUBECONFIG lists, or of ~/.kube/config
    #[arg(long, value_name = "FILE", global = true)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, in place of its current one
    #[arg(long, value_name = "NAME", global = true)]
    context: Option<String>,
    /// The kubeconfig's cluster, in place of the context's
    #[arg(long, value_name = "NAME", global = true)]
    cluster: Option<String>,
    /// The kubeconfig's user, in place of the context's
    #[arg(long, value_name = "NAME", global = true)]
    user: Option<String>,
    /// A user or service account to impersonate
    #[arg(long = "as", value_name = "USER", global = true)]
    as_user: Option<String>,
    /// A group to impersonate. May be repeated
    #[arg(long, value_name = "GROUP", global = true, requires = "as_user")]
    as_group: Vec<String>,
    /// A uid to impersonate
    #[arg(long, value_name = "UID", global = true, requires = "as_user")]
    as_uid: Option<String>,
    /// How long to wait for each answer of the API server, such as 30s. 0 waits for ever [default: 1m]
    #[arg(long, value_name = "DURATION", global = true, value_parser = timeout)]
    request_timeout: Option<Duration>,
}

/// As in kubectl, a bare number is seconds.
fn timeout(text: &str) -> Result<Duration, String> {
    let with_unit = || text.parse::<kube::core::Duration>().ok().filter(|span| !span.is_negative()).map(Into::into);
    let span = text.parse().ok().map(Duration::from_secs).or_else(with_unit);
    let span = span.ok_or("write seconds, or a duration such as 30s or 2m")?;
    Ok(if span.is_zero() { Duration::MAX } else { span })
}

/// A cluster at one moment.
#[derive(Clone)]
pub struct Input {
    pub read_at: Timestamp,
    /// Such as `context prod`, or the names of the files.
    pub origin: String,
    /// That of `-n`, or else the context's.
    pub namespace: String,
    /// Such as `1.34`.
    pub kubernetes_version: Option<String>,
    /// If it is from a snapshot, or for one.
    pub recorded: Option<Recorded>,
    pub warnings: Vec<String>,
    pub objects: Store,
    /// Those of the files.
    pub scalers: Vec<Scaler>,
}

/// What a snapshot holds so that it replays the same anywhere.
#[derive(Clone, Default)]
pub struct Recorded {
    /// By the names of their flags.
    pub settings: BTreeMap<String, String>,
    pub region: Option<String>,
    /// What AWS said of instance types and prices.
    pub cloud: Option<Json>,
}

impl Input {
    pub fn into_kinds(self) -> BTreeMap<Kind, Vec<Box<str>>> {
        self.objects.into_kinds()
    }
}

impl Args {
    /// Whoever gives `-n` to no purpose takes it for a filter. Files always have a use for it.
    pub fn refuse_idle_namespace(&self, has_use: impl FnOnce(&str) -> bool) -> Result<()> {
        ensure!(
            !self.paths.is_empty() || self.namespace.as_deref().is_none_or(has_use),
            "--namespace has no effect here: every namespace is read, and it is only for a pod or manifest that names none"
        );
        Ok(())
    }

    /// It must not be called inside a runtime. Of a live cluster, Deployments and their like are read only if
    /// `with_workloads`, which a change needs, or if a CapacityBuffer may refer to them.
    pub fn load(&self, with_workloads: bool) -> Result<Input> {
        if !self.paths.is_empty() {
            return self.load_files();
        }
        let selection = Selection {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            cluster: self.cluster.clone(),
            user: self.user.clone(),
            as_user: self.as_user.clone(),
            as_groups: self.as_group.clone(),
            as_uid: self.as_uid.clone(),
            timeout: self.request_timeout,
        };
        let input = live::read(&selection, with_workloads)?;
        Ok(Input { namespace: self.namespace.clone().unwrap_or(input.namespace), ..input })
    }

    fn load_files(&self) -> Result<Input> {
        let namespace = self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
        let (Essentials { mut snapshots, objects, scalers, mut warnings }, origin) =
            read_files(&self.paths, namespace)?;
        ensure!(snapshots.len() <= 1, "{origin}: give one snapshot, not {}", snapshots.len());
        let is_snapshot = !snapshots.is_empty();
        let (header, recorded) = snapshots.pop().unwrap_or_default();
        // They matter most, so they come first.
        warnings.splice(..0, omissions::warnings(&recorded, &objects));
        warnings.retain(|warning| !header.warnings.contains(warning));
        warnings.splice(..0, header.warnings);
        let mut input = Input {
            read_at: if is_snapshot { header.read_at } else { whole_seconds(Timestamp::now()) },
            origin,
            namespace: namespace.to_owned(),
            kubernetes_version: header.kubernetes_version,
            recorded: is_snapshot.then_some(Recorded {
                settings: header.settings,
                region: header.region,
                cloud: header.cloud,
            }),
            warnings,
            objects: recorded.into_iter().collect(),
            scalers: scalers.clone(),
        };
        apply::add(&mut input, objects, &scalers)?;
        Ok(input)
    }
}

/// With the names of the files.
fn read_files(paths: &[PathBuf], namespace: &str) -> Result<(Essentials, String)> {
    let origin = paths.iter().map(|path| manifests::source_name(path)).collect::<Vec<_>>().join(", ");
    let spinner = progress::spinner(format!("Reading {origin}"));
    let loaded = manifests::load_essentials(paths, namespace, || spinner.inc(1))?;
    let is_empty = loaded.objects.is_empty() && loaded.scalers.is_empty() && loaded.snapshots.is_empty();
    ensure!(!is_empty, "{origin}: there is no NodePool, node, workload or other object that bears on a plan");
    Ok((loaded, origin))
}

#[derive(clap::Args, Default)]
pub struct Changes {
    /// Manifests to apply first, as kubectl apply would: files, folders, or - for standard input
    #[arg(long = "change", value_name = "PATH", num_args = 1..)]
    changes: Vec<PathBuf>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The cluster once the manifests are applied, and its workloads' controllers have made and deleted pods.
    pub fn apply(&self, mut input: Input) -> Result<Input> {
        if !self.is_empty() {
            let (loaded, origin) = read_files(&self.changes, &input.namespace)?;
            ensure!(loaded.snapshots.is_empty(), "{origin}: a snapshot is not a change: give it to -f");
            input.warnings.extend(loaded.warnings);
            apply::change(&mut input, loaded.objects, loaded.scalers)?;
        }
        Ok(input)
    }
}
