//! Replacing drifted nodes: with any number of nodes, at any price.

use tenon_model::DisruptionReason::Drifted;

use super::Review;
use super::mover::{Mover, Party};
use super::trial::{Sketch, Slack, Trial};
use crate::packing::Care;

/// The packing of the first few replacements of a review is searched for longer.
const THOROUGH_MOVES: usize = 8;

/// Empty nodes go first, and then the longest drifted. Other drifted nodes take pods only if nothing else can.
pub fn replace<'a>(trial: &mut Trial<'a>, movers: &'a [Mover<'a>], destinations: [&[usize]; 2], review: &mut Review) {
    let mut drifted: Vec<_> = movers.iter().filter(|node| node.candidate.drifted_since.is_some()).collect();
    drifted.sort_by_key(|node| (!node.pods.is_empty(), node.candidate.drifted_since));
    let destinations = &destinations[..if destinations[0] == destinations[1] { 1 } else { 2 }];
    for node in drifted {
        if trial.is_spent() {
            break;
        }
        if !trial.may_take(&[node], Drifted) {
            continue;
        }
        let care = if review.moves.len() + review.kept.len() < THOROUGH_MOVES { Care::THOROUGH } else { Care::QUICK };
        let mut parties = vec![node.wishing.clone(), node.pods.clone(), node.requiring(trial.board)];
        parties.dedup_by(|a, b| a.iter().map(|(class, _)| class).eq(b.iter().map(|(class, _)| class)));
        let mut outcome = Err(String::new());
        for (berths, pods) in destinations.iter().flat_map(|berths| parties.iter().map(move |pods| (berths, pods))) {
            outcome = outcome.or_else(|_| rehome(trial, node, pods, berths, care));
        }
        match outcome {
            // It has its turn when the other move is over.
            Ok(sketch) if !trial.can_run_alongside(&sketch) => {}
            Ok(sketch) => {
                review.moves.push(trial.adopt(sketch, Drifted, None));
                trial.take_as_done();
            }
            Err(cause) => review.keep(node, Drifted, cause),
        }
    }
}

/// The tightest plan that kube-scheduler would follow or, since the node must go, the tightest of all.
fn rehome<'a>(
    trial: &mut Trial<'a>,
    node: &'a Mover<'a>,
    pods: &Party<'a>,
    berths: &[usize],
    care: Care,
) -> Result<Sketch<'a>, String> {
    let sketch = |trial: &mut Trial<'a>, slack| {
        let sketch = trial.spill(vec![node], pods.clone(), berths, slack);
        trial.launch(sketch, slack, care)
    };
    // Pods that must be together can be parted by the room that old nodes have.
    let tightest =
        sketch(trial, Slack::STEPS[0]).or_else(|cause| sketch(trial, Slack::STEPS[Slack::ALL_NEW]).or(Err(cause)))?;
    if trial.would_schedule(&tightest) {
        return Ok(tightest);
    }
    let looser = Slack::STEPS[1..]
        .iter()
        .find_map(|slack| sketch(trial, *slack).ok().filter(|found| trial.would_schedule(found)));
    Ok(looser.unwrap_or(tightest))
}
