//! What must not remain once the faults have stopped, and nothing blocks disruption or limits a pool.

use std::sync::Arc;

use serde_json::Value;
use tenon_actors::ports::{Kind, ObjectKey};

use super::{Findings, Rule, Violation, raw};
use crate::Simulation;
use crate::api_server::Object;
use crate::json::{is_true, text};

pub(crate) fn loose_ends(sim: &Simulation) -> Vec<Violation> {
    let [pods, nodes, claims] = [Kind::POD, Kind::NODE, Kind::NODE_CLAIM].map(|kind| sim.api().list(kind));
    let mut instances = sim.instances();
    instances.retain(|instance| instance.is_alive());
    let is_alive = |node: &str| instances.iter().any(|instance| instance.node_name == node);
    let mut findings = Findings::default();

    for pod in &pods {
        if !is_true(&pod.value, "Ready") || pod.is_deleting() || !is_alive(text(&pod.value["spec"]["nodeName"])) {
            findings.broke(Rule::PodNotRunning, format!("{} does not run", pod.key.name));
        }
    }
    for instance in &instances {
        if !claims.iter().any(|claim| text(&claim.value["status"]["providerID"]).ends_with(&instance.id)) {
            findings.broke(Rule::Leak, format!("the instance {} has no claim", instance.id));
        }
    }
    for claim in &claims {
        let (name, node) = (&claim.key.name, text(&claim.value["status"]["nodeName"]));
        if claim.is_deleting() || !is_alive(node) || !nodes.iter().any(|it| it.key.name == node) {
            findings.broke(Rule::Leak, format!("the claim {name} has no node in service"));
        } else if let Some(cause) = cause_to_go(sim, &claim.value, &pods) {
            findings.broke(Rule::NodeOverstays, format!("the claim {name} is {cause}"));
        }
        if raw::launch_record(&claim.value).is_some() {
            findings.broke(Rule::StrayMark, format!("the claim {name} keeps its launch record"));
        }
    }
    for node in &nodes {
        if node.is_deleting() || !is_alive(&node.key.name) || !raw::is_initialized(&node.value) {
            findings.broke(Rule::Leak, format!("the Node {} is not in service", node.key.name));
        }
        for mark in marks(&node.value) {
            findings.broke(Rule::StrayMark, format!("the Node {} keeps its {mark}", node.key.name));
        }
    }
    if sim.queued_messages() > 0 {
        findings.broke(Rule::QueueNotEmpty, format!("messages left: {}", sim.queued_messages()));
    }
    findings.broken.into_iter().map(|(rule, detail)| Violation { at: sim.elapsed(), rule, detail }).collect()
}

fn marks(node: &Value) -> impl Iterator<Item = &'static str> {
    let marks = [
        ("taint", raw::has_taint(node, raw::DISRUPTED)),
        ("command record", raw::annotation(node, raw::COMMAND).is_some()),
        ("load balancer label", raw::is_out_of_load_balancers(node)),
    ];
    marks.into_iter().filter_map(|(mark, is_there)| is_there.then_some(mark))
}

fn cause_to_go(sim: &Simulation, claim: &Value, pods: &[Arc<Object>]) -> Option<&'static str> {
    let pool = sim.api().get(&ObjectKey::global(Kind::NODE_POOL, raw::label(claim, raw::POOL)));
    let consolidates = pool.is_some_and(|pool| pool.value["spec"]["disruption"]["consolidateAfter"] != "Never");
    let mut its_pods = pods.iter().filter(|pod| pod.value["spec"]["nodeName"] == claim["status"]["nodeName"]);
    let causes = [
        ("drifted", is_true(claim, "Drifted")),
        ("expired", raw::has_expired(claim, sim.now())),
        ("empty", consolidates && !its_pods.any(|pod| raw::is_at_work(&pod.value, sim.now()))),
    ];
    causes.into_iter().find_map(|(cause, holds)| holds.then_some(cause))
}
