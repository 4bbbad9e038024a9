//! From what the ledger says could go, to requests for commands and events about what stays.

use std::sync::Arc;

use tenon_model::{DisruptionReason, Price};
use tenon_planner::{HostId, Kept, Move, Plan, Prospects, Review};

use super::balance::Scales;
use super::machine::Event;
use super::reporting;
use crate::ledger::{Request, Search};
use crate::metrics::{Planner, karpenter};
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
    let removals = Request { moves: survey.empty.into_iter().map(removal).collect(), ..Request::default() };
    request(services, removals, &Scales::default()).await;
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
    let scales = Scales::of(&prospects);
    let review = review(services, prospects).await;
    let wanted = Request { moves: review.moves, pools, deferred: Arc::new(review.deferred) };
    let found_any = request(services, wanted, &scales).await;

    for (target, blocker) in examined.values().filter_map(|(target, blocker)| Some((target, blocker.as_ref()?))) {
        services.recorder.normal_on_both(target, "DisruptionBlocked", &format!("The node stays: {blocker}"));
    }
    for kept @ Kept { host, reason, cause } in &review.kept {
        scales.report_rejection(services, kept);
        let event = if *reason == DisruptionReason::Drifted { "DisruptionBlocked" } else { "Unconsolidatable" };
        if let Some((target, _)) = examined.get(host) {
            services.recorder.normal_on_both(target, event, &format!("The node stays: {cause}"));
        }
    }
    Event::Searched { found_any }
}

/// One search serves drift and consolidation alike.
async fn review(services: &Services, prospects: Prospects) -> Review {
    let (metrics, candidates) = (&services.metrics, &prospects.candidates);
    let drifts = candidates.iter().any(|node| node.drifted_since.is_some()).then_some(["drifted", ""]);
    let saves = candidates.iter().any(|node| node.purchase.is_some()).then_some(["underutilized", "multi"]);
    let planner = Planner::Search { pods: candidates.iter().map(|node| node.pods.len()).sum() };
    let (review, took) = metrics.time_plan(planner, services.plan(move || tenon_planner::review(prospects))).await;
    for labels in drifts.into_iter().chain(saves) {
        metrics.of(&karpenter::SEARCH_DURATION, labels).observe(took.as_secs_f64());
    }
    metrics.of(&karpenter::SEARCH_TIMEOUTS, ["multi"]).add((took >= services.config.planning_deadline).into());
    review
}

/// Whether any was granted.
async fn request(services: &Services, request: Request, scales: &Scales) -> bool {
    if request.moves.is_empty() {
        return false;
    }
    let request = Arc::new(request);
    let answers = services.ledger.request(request.clone()).await;
    for (wanted, answer) in request.moves.iter().zip(&answers) {
        match answer {
            Ok(granted) => {
                reporting::granted(services, wanted, granted).await;
                scales.report_approval(services, wanted, &granted.targets);
            }
            Err(blocker) => reporting::refused(services, wanted, blocker),
        }
    }
    answers.iter().any(Result::is_ok)
}
