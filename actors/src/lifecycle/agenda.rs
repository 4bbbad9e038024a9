//! What is due for one host, from what is stored. Any step of an agenda may run while those before it back off.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tenon_model::condition_types::{DRAINED, INSTANCE_TERMINATING, LAUNCHED, REGISTERED};
use tenon_model::keys::{self, TERMINATION_FINALIZER};
use tenon_model::{Claim, Node, Symbol, Uid, after, whole_seconds};

use super::{drain, patches, status};
use crate::clock::Backoff;
use crate::command_record::{CommandRecord, Phase};
use crate::decisions::Cause;
use crate::guard::guard;
use crate::ledger::{Case, ClaimOrder, Intent, Target};

const CREATE_TIMEOUT: Duration = Duration::from_secs(60);
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const REGISTRATION_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// What the lifecycle remembers of a host. Losing it costs time, never safety.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    subject: Uid,
    /// When this leader's first try ended. The try itself may queue for long behind other launches.
    pub launch_tried_at: Option<Timestamp>,
    /// When this leader, with no launch in flight, first failed to find the instance of a deleted claim.
    pub missing_since: Option<Timestamp>,
    /// Its pods have had their hints, or the time for them.
    pub may_open: bool,
    /// When this leader first saw the taint on a node that is going.
    pub closed_at: Option<Timestamp>,
    /// The pods that tolerate the taint and get one eviction each. Their successors may come back, and stay.
    pub last_wave: Option<BTreeSet<Uid>>,
    /// When this leader first drained it past its deadline.
    pub overdue_since: Option<Timestamp>,
    /// It was terminated with volumes still attached.
    pub left_volumes: bool,
    pub ending: Option<Ending>,
    /// The command that gave it up, whose record goes with the Node.
    pub committed_by: Option<Symbol>,
    /// Its removal needs no further line in the decision log.
    pub is_removal_logged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Draining,
    Detaching,
    Terminating,
    Gone,
}

#[derive(Debug)]
pub enum Action {
    Create(Arc<ClaimOrder>),
    CancelOrder(Symbol),
    Launch(Arc<Claim>),
    Tag(Arc<Claim>),
    /// Waits until the pods that are planned for it, and for the nodes that open with it, point at their Nodes.
    Hint,
    PatchClaim(Arc<Claim>, Value),
    PatchStatus(Arc<Claim>, Value),
    PatchNode(Arc<Node>, Value),
    /// Reported to the ledger, with the intent that it carries out.
    Conclude(Target, Intent),
    DeleteClaim(Arc<Claim>, Cause),
    DeleteNode(Arc<Node>),
    FindInstance(Arc<Claim>),
    /// Evicts what is left, or terminates the instance if nothing is.
    Drain(Symbol),
    AwaitTermination(Symbol),
}

#[derive(Debug)]
pub struct Step {
    pub name: &'static str,
    pub action: Action,
}

impl Step {
    pub(super) fn backoff(&self, failed: bool) -> Backoff {
        match self.action {
            Action::Drain(_) | Action::AwaitTermination(_) if failed => Backoff::seconds(1, 60),
            Action::Drain(_) => Backoff::seconds(1, 5),
            Action::AwaitTermination(_) => Backoff::seconds(1, 15),
            Action::Launch(_) | Action::FindInstance(_) | Action::Create(_) => Backoff::seconds(1, 30),
            Action::Tag(_) => Backoff::seconds(1, 600),
            _ => Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(30) },
        }
    }
}

#[derive(Debug, Default)]
pub struct Agenda {
    /// The most urgent first.
    pub steps: Vec<Step>,
    pub wake: Option<Timestamp>,
}

/// An earlier leader has acted on the deletion.
fn is_removal_under_way(case: &Case) -> bool {
    case.node.as_ref().is_some_and(|node| node.meta.is_deleting() && node.has_taint(keys::DISRUPTED_TAINT))
        || case.claim.as_ref().is_some_and(|claim| claim.conditions.get(DRAINED).is_some())
}

impl Agenda {
    pub fn new(case: &Case, progress: &mut Progress, settle: Duration, now: Timestamp) -> Self {
        let subject = case.claim.as_ref().map(|claim| &claim.meta).or(case.node.as_ref().map(|node| &node.meta));
        if let Some(subject) = subject.filter(|subject| subject.uid != progress.subject) {
            let is_removal_logged = is_removal_under_way(case);
            *progress = Progress { subject: subject.uid.clone(), is_removal_logged, ..Progress::default() };
        }
        let mut agenda = Self::default();
        match (&case.order, &case.claim, &case.node) {
            (_, Some(claim), _) if claim.meta.is_deleting() => agenda.terminate(case, progress, settle, now),
            (_, Some(claim), _)
                if let Some(doom) = case.doom.filter(|_| guard("forced-is-final") || case.intent.is_none()) =>
            {
                agenda.add("delete the claim", Action::DeleteClaim(claim.clone(), doom.cause));
            }
            (_, Some(claim), Some(node)) if node.meta.is_deleting() => {
                agenda.add("delete the claim", Action::DeleteClaim(claim.clone(), Cause::NODE_DELETED));
            }
            (_, Some(claim), _) if !claim.meta.has_finalizer(TERMINATION_FINALIZER) => {
                agenda.add("hold the claim", Action::PatchClaim(claim.clone(), patches::hold(&claim.meta)));
            }
            (_, Some(claim), _)
                if claim.expire_after.is_some_and(|age| agenda.has_passed(after(claim.meta.created, age), now)) =>
            {
                agenda.add("delete the claim", Action::DeleteClaim(claim.clone(), Cause::EXPIRED));
            }
            (_, Some(claim), node) => {
                if case.awaits_hints && !progress.may_open {
                    agenda.add("hint the pods", Action::Hint);
                } else if let Some(node) = node {
                    agenda.tend_node(claim, node, case.intent.as_ref());
                }
                if !node.as_ref().is_some_and(|node| node.is_registered()) {
                    agenda.bring_up(claim, progress, now);
                }
                agenda.report(case, progress, now);
                agenda.tidy(claim, case);
            }
            (Some((order, since)), None, _) if agenda.has_passed(after(*since, CREATE_TIMEOUT), now) => {
                agenda.add("give up the claim", Action::CancelOrder(order.name.clone()));
            }
            (Some((order, _)), None, _) => agenda.add("create the claim", Action::Create(order.clone())),
            (None, None, Some(node)) if node.meta.is_deleting() && node.meta.has_finalizer(TERMINATION_FINALIZER) => {
                agenda.terminate(case, progress, settle, now);
            }
            (None, None, Some(node)) if case.doom.is_some() && !node.meta.is_deleting() => {
                match node.meta.has_finalizer(TERMINATION_FINALIZER) {
                    true => agenda.add("delete the node", Action::DeleteNode(node.clone())),
                    false => agenda.add("hold the node", Action::PatchNode(node.clone(), patches::hold(&node.meta))),
                }
            }
            (None, None, _) => {}
        }
        agenda
    }

    fn add(&mut self, name: &'static str, action: Action) {
        self.steps.push(Step { name, action });
    }

    /// If it has not, the agenda is drawn up again when it has.
    fn has_passed(&mut self, time: Timestamp, now: Timestamp) -> bool {
        if now < time {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        now >= time
    }

    fn bring_up(&mut self, claim: &Arc<Claim>, progress: &Progress, now: Timestamp) {
        if claim.provider_id.is_some() {
            let deadline = after(claim.conditions.true_since(LAUNCHED).unwrap_or(now), REGISTRATION_TIMEOUT);
            if !claim.conditions.is_true(REGISTERED) && self.has_passed(deadline, now) {
                self.add("delete the claim", Action::DeleteClaim(claim.clone(), Cause::REGISTRATION_TIMEOUT));
            }
        } else if progress.launch_tried_at.is_some_and(|tried| self.has_passed(after(tried, LAUNCH_TIMEOUT), now)) {
            self.add("delete the claim", Action::DeleteClaim(claim.clone(), Cause::LAUNCH_TIMEOUT));
        } else if claim.unsupported_field.is_none() {
            self.add("launch", Action::Launch(claim.clone()));
        }
    }

    /// The Node is found through the stored provider id, so it never opens for pods before that id is durable.
    fn tend_node(&mut self, claim: &Arc<Claim>, node: &Arc<Node>, intent: Option<&Intent>) {
        let (name, patch) = match intent {
            _ if let Some(record) = CommandRecord::of(node).filter(|record| record.phase == Phase::Committed) => {
                return self.add("delete the claim", Action::DeleteClaim(claim.clone(), Cause::command(record.reason)));
            }
            _ if !node.is_registered() => ("register the node", patches::register(claim, node)),
            Some(intent @ (Intent::Commit { .. } | Intent::Abort(_))) => {
                let name = if matches!(intent, Intent::Abort(_)) { "abort" } else { "commit" };
                return self
                    .add(name, Action::Conclude(Target { claim: claim.clone(), node: node.clone() }, intent.clone()));
            }
            Some(Intent::Fence(record)) if CommandRecord::of(node).as_ref() == Some(record) => return,
            Some(Intent::Fence(record)) if record.phase == Phase::Draining => {
                ("begin the drain", patches::fence(node, record))
            }
            Some(Intent::Fence(record)) => ("fence the node", patches::fence(node, record)),
            None if node.command_record.is_some() || node.has_taint(keys::DISRUPTED_TAINT) => {
                ("return the node to service", patches::unfence(node, None))
            }
            None if !node.meta.has_finalizer(TERMINATION_FINALIZER) => ("hold the node", patches::hold(&node.meta)),
            None if !node.is_initialized() && status::still_starting(claim, node).is_none() => {
                ("initialize the node", patches::initialize())
            }
            None => return,
        };
        self.add(name, Action::PatchNode(node.clone(), patch));
    }

    fn report(&mut self, case: &Case, progress: &Progress, now: Timestamp) {
        let Some(claim) = &case.claim else { return };
        let (patch, wake) = status::update(claim, case, progress, now);
        wake.into_iter().for_each(|time| _ = self.has_passed(time, now));
        if let Some(patch) = patch {
            self.add("write the status", Action::PatchStatus(claim.clone(), patch));
        }
    }

    fn tidy(&mut self, claim: &Arc<Claim>, case: &Case) {
        if !case.restamp.is_empty() {
            self.add("restamp the claim", Action::PatchClaim(claim.clone(), patches::annotate(&case.restamp)));
        }
        if !case.relabel.is_empty() {
            self.add("relabel the claim", Action::PatchClaim(claim.clone(), patches::relabel(&case.relabel)));
        }
        if let Some((node, patch)) =
            case.node.as_ref().and_then(|node| Some((node, patches::follow_labels(claim, node)?)))
        {
            self.add("relabel the node", Action::PatchNode(node.clone(), patch));
        }
        if claim.provider_id.is_some() && claim.launch_record.is_some() {
            self.add("drop the launch record", Action::PatchClaim(claim.clone(), patches::launch_record(None)));
        }
        if claim.node_name.is_some() && !claim.annotations.is_true(keys::TAGGED) {
            self.add("tag the instance", Action::Tag(claim.clone()));
        }
    }

    fn terminate(&mut self, case: &Case, progress: &mut Progress, settle: Duration, now: Timestamp) {
        let (claim, node) = (case.claim.as_ref(), case.node.as_ref());
        if claim.is_some_and(|claim| claim.conditions.is_true(INSTANCE_TERMINATING)) {
            progress.ending = progress.ending.max(Some(Ending::Terminating));
        }
        let provider_id = claim.map_or_else(|| node?.provider_id.clone(), |claim| claim.provider_id.clone());
        let provider_id = match (provider_id, claim) {
            (Some(id), _) if progress.ending != Some(Ending::Gone) => id,
            (None, Some(claim))
                if claim.launch_record.is_some()
                    && progress.ending != Some(Ending::Gone)
                    && guard("resolve-launch-before-release") =>
            {
                return self.add("find the instance", Action::FindInstance(claim.clone()));
            }
            _ => return self.release(claim, node),
        };
        if let Some((claim, deadline)) = claim.zip(drain::deadline(case, now).map(whole_seconds))
            && claim.termination_deadline.is_none_or(|stored| deadline < whole_seconds(stored))
        {
            self.add("store the deadline", Action::PatchClaim(claim.clone(), patches::termination_deadline(deadline)));
        }
        let closed = node.is_none_or(|node| self.close(node, progress, settle, now));
        self.report(case, progress, now);
        if progress.ending == Some(Ending::Terminating) {
            self.add("await the termination", Action::AwaitTermination(provider_id));
        } else if closed {
            self.add("drain", Action::Drain(provider_id));
        }
    }

    /// Whether the taint has been on the node for long enough to start the drain.
    fn close(&mut self, node: &Arc<Node>, progress: &mut Progress, settle: Duration, now: Timestamp) -> bool {
        // It never opened, so nothing has to settle. If it refuses every write, it still goes when it has no pod.
        if !node.is_registered() && node.has_taint(keys::UNREGISTERED_TAINT) {
            if let Some(patch) = patches::close(node) {
                self.add("close the node", Action::PatchNode(node.clone(), patch));
            }
            return true;
        }
        if let Some(patch) = patches::close(node) {
            progress.closed_at = None;
            self.add("close the node", Action::PatchNode(node.clone(), patch));
            return false;
        }
        // Without the finalizer the Node would vanish, and its pods with it.
        if !node.meta.is_deleting() && node.meta.has_finalizer(TERMINATION_FINALIZER) {
            self.add("delete the node", Action::DeleteNode(node.clone()));
        }
        CommandRecord::is_committed(node) || self.has_passed(after(*progress.closed_at.get_or_insert(now), settle), now)
    }

    /// The instance is gone, or never was. The Node goes before the claim.
    fn release(&mut self, claim: Option<&Arc<Claim>>, node: Option<&Arc<Node>>) {
        match (claim, node) {
            (_, Some(node)) if !node.meta.is_deleting() => {
                self.add("delete the node", Action::DeleteNode(node.clone()))
            }
            (_, Some(node)) if node.meta.has_finalizer(TERMINATION_FINALIZER) => {
                self.add("release the node", Action::PatchNode(node.clone(), patches::release(&node.meta)));
            }
            (Some(claim), _) if claim.meta.has_finalizer(TERMINATION_FINALIZER) => {
                self.add("release the claim", Action::PatchClaim(claim.clone(), patches::release(&claim.meta)));
            }
            _ => {}
        }
    }
}
