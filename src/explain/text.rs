//! The explanations for a person.

use tenon_actors::preview::words::{count, some_of};
use tenon_actors::preview::{
    Basis, FleetExplanation, Machine, NodeExplanation, NodeStanding, PodExplanation, PodOutcome, Prospect,
    RankedBlocker, usd_per_month,
};

use crate::preview::{Page, dollars, gibibytes, moment};

fn kind(machine: &Machine) -> String {
    match (machine.instance_type.as_str(), machine.zone.as_str()) {
        ("", _) => "of no known type".to_owned(),
        (name, "") => format!("{} {name}", machine.capacity_type).trim_start().to_owned(),
        (name, zone) => format!("{} {name} in {zone}", machine.capacity_type).trim_start().to_owned(),
    }
}

fn cost(machine: &Machine) -> String {
    let known = |price| format!("{} a month ({price})", dollars(usd_per_month(price)));
    machine.usd_per_hour.map_or("no known price".to_owned(), known)
}

fn fact(name: &str, value: impl ToString) -> Vec<String> {
    vec![name.to_owned(), value.to_string()]
}

pub fn pod(answer: &PodExplanation, page: &mut Page) {
    let mut facts = vec![fact("Requests", &answer.requests)];
    if let Some(node) = &answer.node {
        facts.extend((answer.outcome != PodOutcome::NewNode).then(|| fact("Node", &node.name)));
        facts.extend((!node.node_pool.is_empty()).then(|| fact("Pool", &node.node_pool)));
        facts.extend([fact("Type", kind(node)), fact("Cost", cost(node))]);
    }
    page.table(&format!("Pod {}", answer.pod), &[], facts);
    page.line("");
    page.line(&answer.message);
    let pools = answer
        .pools
        .iter()
        .map(|pool| vec![pool.name.to_string(), if pool.fits { "yes" } else { "no" }.to_owned(), pool.message.clone()]);
    page.table("A node for this pod alone", &["POOL", "FITS", "CHEAPEST NODE, OR WHY NOT"], pools);
    page.basis(&answer.basis);
}

/// Completes "it".
fn outcome(prospect: &Prospect) -> String {
    let (reason, with, replacements, saving) = match prospect {
        Prospect::Goes { reason, with, replacements, saving_usd_per_month } => {
            (reason, with, replacements, *saving_usd_per_month)
        }
        Prospect::Stays { cause } => return format!("stays: {cause}"),
        Prospect::Unexamined => return "is not reached by the search; raise --rounds".to_owned(),
    };
    let mut words = format!("goes as {reason:?}");
    if !with.is_empty() {
        words += &format!(", together with {}", some_of(with));
    }
    if !replacements.is_empty() {
        words += &format!(", replaced by {}", some_of(replacements.iter().map(|new| &new.instance_type)));
    }
    let (whose, effect) =
        (if with.is_empty() { "which" } else { "and its share" }, if saving < 0.0 { "adds" } else { "saves" });
    format!("{words}, {whose} {effect} {} a month", dollars(saving.abs()))
}

pub fn node(answer: &NodeExplanation, page: &mut Page) {
    let NodeExplanation { basis, node: NodeStanding { machine, requested, drift, blockers, unblocked }, .. } = answer;
    let all = machine.allocatable;
    let requested = format!(
        "{:.1} of {:.1} CPUs and {:.1} of {:.1} GiB, by {}",
        requested.cpu_millis as f64 / 1000.0,
        all.cpu_millis as f64 / 1000.0,
        gibibytes(requested.memory_bytes),
        gibibytes(all.memory_bytes),
        count(requested.pods.try_into().unwrap_or(0), "pod"),
    );
    let facts = [
        machine.node_claim.as_ref().map(|claim| fact("Claim", claim)),
        (!machine.node_pool.is_empty()).then(|| fact("Pool", &machine.node_pool)),
        Some(fact("Type", kind(machine))),
        Some(fact("Cost", cost(machine))),
        Some(fact("Requested", requested)),
        Some(fact("Created", moment(answer.created_at, basis))),
        answer.expires_at.map(|time| fact("Expires", moment(time, basis))),
        drift.as_ref().map(|reason| fact("Drifted", reason)),
    ];
    page.table(&format!("Node {}", machine.name), &[], facts.into_iter().flatten());
    page.heading("Why it was launched");
    page.line(&format!(" {}", answer.launch));
    page.heading("What keeps it");
    for hold in blockers {
        let until = hold.until.map(|time| format!(", until {}", moment(time, basis))).unwrap_or_default();
        page.line(&format!(" - {}{until}", hold.message));
    }
    let condition = match blockers.len() {
        0 => "No blocker. It",
        1 => "Without that, it",
        _ => "Without those, it",
    };
    page.line(&format!(" {condition} {}.", outcome(unblocked)));
    page.basis(basis);
}

pub fn blockers(blockers: &[RankedBlocker], basis: &Basis, page: &mut Page) {
    let rows = blockers.iter().map(|blocker| {
        vec![
            dollars(blocker.saving_usd_per_month),
            dollars(blocker.sole_saving_usd_per_month),
            dollars(blocker.cost_usd_per_month),
            blocker.nodes.len().to_string(),
            blocker.title.clone(),
            blocker.until.map(|time| moment(time, basis)).unwrap_or_default(),
        ]
    });
    page.table("Blockers, in dollars a month", &[">SAVING", ">UNSHARED", ">COST", ">NODES", "BLOCKER", "ENDS"], rows);
    if !blockers.is_empty() {
        page.line(
            " SAVING is its nodes' share of what lifting every blocker would save, and COST is what they cost now.",
        );
        page.line(" UNSHARED is the part of the saving on nodes that have no other blocker.");
    }
}

pub fn nodes(answer: &FleetExplanation, page: &mut Page) {
    let held = answer.nodes.iter().filter(|node| !node.blockers.is_empty()).count();
    let (nodes, bill) = (count(answer.bill.nodes, "node"), dollars(answer.bill.usd_per_month));
    page.heading(&format!("{nodes} for {bill} a month, with {held} held by a blocker"));
    blockers(&answer.blockers, &answer.basis, page);
    let mut dearest: Vec<_> = answer.nodes.iter().collect();
    dearest.sort_by_key(|node| std::cmp::Reverse(node.machine.usd_per_hour));
    let rows = dearest.into_iter().map(|NodeStanding { machine, blockers, unblocked, .. }| {
        let more = if blockers.len() > 1 { format!(" (and {} more)", blockers.len() - 1) } else { String::new() };
        vec![
            machine.name.to_string(),
            machine.node_pool.to_string(),
            machine.instance_type.to_string(),
            machine.usd_per_hour.map_or("?".to_owned(), |price| dollars(usd_per_month(price))),
            blockers.first().map_or_else(|| outcome(unblocked), |hold| format!("held: {}{more}", hold.message)),
        ]
    });
    page.table("Nodes", &["NAME", "POOL", "TYPE", ">A MONTH", "STANDING"], rows);
    page.basis(&answer.basis);
}
