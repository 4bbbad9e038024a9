//! `tenon explain`: why a pod waits, why a node is there, and what keeps the bill up.

pub mod text;

use std::process::ExitCode;

use anyhow::ensure;
use clap::{Args, Subcommand};

use crate::preview::{self, working};

const POD: &[&str] = &["pod", "pods"];

#[derive(Args)]
#[group(id = "explain")]
pub struct Options {
    #[command(subcommand)]
    subject: Subject,
    #[command(flatten)]
    preview: preview::Options,
}

#[derive(Subcommand)]
enum Subject {
    /// Where a pod is or will go, or what rules out each pool
    #[command(alias = "pods", alias = "po")]
    Pod {
        /// NAME, or NAMESPACE/NAME
        name: String,
    },
    /// Why a node was launched, what it costs, and what keeps it
    #[command(alias = "nodeclaim", alias = "no")]
    Node {
        /// Of a Node or of its NodeClaim
        name: String,
    },
    /// What keeps the cluster's nodes, ranked by what lifting it would save
    Nodes,
}

/// As `kubectl get -o name` prints it.
fn without_kind<'a>(name: &'a str, kinds: &[&str]) -> &'a str {
    name.split_once('/').filter(|(kind, _)| kinds.contains(kind)).map_or(name, |(_, name)| name)
}

pub fn run(Options { subject, preview: options }: &Options) -> anyhow::Result<ExitCode> {
    if let Subject::Pod { name } | Subject::Node { name } = subject {
        ensure!(!name.is_empty(), "the name is empty");
    }
    let pod = if let Subject::Pod { name } = subject { Some(without_kind(name, POD)) } else { None };
    let (preview, namespace) = options.prepare(None, pod)?;
    match subject {
        Subject::Pod { name } => {
            let name = without_kind(name, POD);
            let (namespace, name) = name.split_once('/').unwrap_or((&namespace, name));
            options.output.print(&working("Planning", || preview.explain_pod(namespace, name))?, text::pod)
        }
        Subject::Node { name } => {
            let name = without_kind(name, &["node", "nodes", "nodeclaim", "nodeclaims", "nodeclaim.karpenter.sh"]);
            options.output.print(&working("Planning", || preview.explain_node(name))?, text::node)
        }
        Subject::Nodes => options.output.print(&working("Planning", || preview.explain_nodes()), text::nodes),
    }?;
    Ok(ExitCode::SUCCESS)
}
