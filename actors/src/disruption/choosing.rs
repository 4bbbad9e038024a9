//! From what the ledger says could go, to requests for commands and events about what stays.

use std::sync::Arc;

use tenon_model::{DisruptionReason, Price};
use tenon_planner::{HostId, Kept, Move, Plan};
use tracing::{debug, info};

use super::machine::Event;
use crate::ledger::{Granted, Request, Search};
use crate::ports::Kind;
use crate::recorder::About;
use crate::services::Services;

/// Empty nodes need no plan, so they never wait for one.
pub(super) async fn remove_empty_nodes(services: &Services) -> Event {
    let survey = services.ledger.changed_survey().await;
    let removal = |claim| Move {
        reason: DisruptionReason::Empty,
        hosts: vec![HostId::Claim(claim)],
        plan: Plan::default(),
        saving: Price(0),
    };
    request(services, Request { moves: survey.empty.into_iter().map(removal).collect(), pools: Vec::new() }).await;
    for (pool, blocker) in survey.held_up.into_values() {
        let about = About::object(Kind::NODE_POOL, &pool.meta);
        match &pool.budget_problem {
            Some(problem) => {
                services.recorder.warning(about, "DisruptionBlocked", format!("No node may go: {problem}"))
            }
            None => services.recorder.normal(about, "DisruptionBlocked", format!("A node stays: {blocker}")),
        }
    }
    for (target, blocker) in &survey.protected {
        services.recorder.normal_on_both(target, "DisruptionBlocked", &format!("The node stays: {blocker}"));
    }
    Event::Surveyed {
        nodes: survey.nodes,
        is_worth_a_search: survey.is_worth_a_search,
        drifted: survey.drifted,
        ripening: survey.ripening,
    }
}

pub(super) async fn search(services: &Services) -> Event {
    let Some(Search { mut prospects, examined }) = services.ledger.search().await else {
        return Event::Searched { found_any: false };
    };
    services.prepare(&mut prospects.snapshot);
    let pools = prospects.snapshot.supplies.iter().map(|supply| supply.pool.clone()).collect();
    let review = services.plan(move || tenon_planner::review(prospects)).await;
    let found_any = request(services, Request { moves: review.moves, pools }).await;

    for (target, blocker) in examined.values().filter_map(|(target, blocker)| Some((target, blocker.as_ref()?))) {
        services.recorder.normal_on_both(target, "DisruptionBlocked", &format!("The node stays: {blocker}"));
    }
    for Kept { host, reason, cause } in &review.kept {
        let event = if *reason == DisruptionReason::Drifted { "DisruptionBlocked" } else { "Unconsolidatable" };
        if let Some((target, _)) = examined.get(host) {
            services.recorder.normal_on_both(target, event, &format!("The node stays: {cause}"));
        }
    }
    Event::Searched { found_any }
}

/// Whether any was granted.
async fn request(services: &Services, request: Request) -> bool {
    if request.moves.is_empty() {
        return false;
    }
    let request = Arc::new(request);
    let answers = services.ledger.request(request.clone()).await;
    for (wanted, answer) in request.moves.iter().zip(&answers) {
        match answer {
            Ok(granted) => announce(wanted, granted),
            Err(blocker) => debug!(hosts = ?wanted.hosts, %blocker, "the cluster changed under a move"),
        }
    }
    answers.iter().any(Result::is_ok)
}

fn announce(wanted: &Move, Granted { command, targets, replacements }: &Granted) {
    let nodes: Vec<_> = targets.iter().map(|target| target.node.meta.name.as_str()).collect();
    let replacements: Vec<_> = replacements.iter().map(|order| order.name.as_str()).collect();
    info!(
        %command,
        reason = ?wanted.reason,
        nodes = nodes.join(","),
        replacements = replacements.join(","),
        least_saving_usd_per_hour = (wanted.saving.0 > 0).then(|| wanted.saving.usd_per_hour()),
        "began a command"
    );
}
