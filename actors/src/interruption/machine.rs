//! Which messages to keep and which to delete, and when to ask for the status checks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::wire::{InstanceStatus, QueueMessage};
use tenon_ec2::{Ailment, Notice, NoticeKind};
use tenon_model::{Symbol, after};

use super::status_checks::Check;
use crate::classes::Schedule;
use crate::clock::Backoff;
use crate::guard::guard;
use crate::ledger::Impact;
use crate::shell::Machine;

const RECEIVE_RETRY: Backoff = Backoff::seconds(1, 15);
const ASK_AGAIN: Duration = Duration::from_millis(250);
const CHECK_EVERY: Duration = Duration::from_secs(60);
/// Past this, a message that must wait is forgotten. It is still in the queue, and comes again.
const MOST_HELD: usize = 10_000;

pub(super) enum Event {
    /// `None` after a failure.
    Received(Option<Vec<QueueMessage>>),
    Assessed(Impact),
    /// What could be read. Only what is listed is acted on, so a part is as good as the whole.
    /// With the time of asking: a check may have recovered by the time that a slow answer comes.
    Checked(Timestamp, Vec<(Check, InstanceStatus)>),
}

pub(super) enum Effect {
    Receive,
    Interrupt(Vec<(String, NoticeKind)>),
    Delete(String),
    CheckStatus,
    /// By instance id.
    Retire(BTreeMap<String, (Ailment, Check)>),
}

struct Held {
    /// With the instances that are not dealt with yet.
    notice: Notice,
    /// Only the newest deletes the message.
    receipt: String,
    is_asked: bool,
    /// The launches that have been open ever since the notice came. A later one cannot have made its instance.
    suspects: Option<BTreeSet<Symbol>>,
}

#[derive(Default)]
pub(super) struct Poller {
    has_queue: bool,
    /// By message id.
    held: BTreeMap<String, Held>,
    to_delete: Vec<String>,
    is_receiving: bool,
    receive_at: Timestamp,
    failures: u32,
    is_asking: bool,
    ask_at: Timestamp,
    checks: Schedule,
    to_retire: BTreeMap<String, (Ailment, Check)>,
}

impl Poller {
    pub fn new(has_queue: bool) -> Self {
        Self { has_queue, ..Self::default() }
    }

    fn take(&mut self, QueueMessage { id, receipt, body }: QueueMessage, now: Timestamp) {
        match (self.held.get_mut(&id), Notice::parse(&body)) {
            (Some(held), _) => held.receipt = receipt,
            (None, Some(notice)) => {
                self.held.insert(id, Held { notice, receipt, is_asked: false, suspects: None });
                self.ask_at = now;
            }
            (None, None) => self.to_delete.push(receipt),
        }
    }

    fn assess(&mut self, Impact { affected, launching }: &Impact) {
        let is_deleting: BTreeMap<_, _> =
            affected.iter().map(|one| (&one.instance, one.claim.meta.is_deleting())).collect();
        let finished = self.held.extract_if(.., |_, held| {
            if !held.is_asked {
                return false;
            }
            let suspects = held.suspects.get_or_insert_with(|| launching.clone());
            suspects.retain(|claim| launching.contains(claim));
            let is_open = |instance: &String| match is_deleting.get(instance) {
                Some(is_durable) => guard("notice-kept-until-durable") && !is_durable,
                None => guard("notice-kept-during-launch") && !suspects.is_empty(),
            };
            held.notice.instances.retain(is_open);
            held.notice.kind == NoticeKind::RebalanceAdvice || held.notice.instances.is_empty()
        });
        self.to_delete.extend(finished.map(|(_, held)| held.receipt));
        // Each notice is put to the ledger once at least, so a flood of other people's cannot hide one of ours.
        let excess = self.held.len().saturating_sub(MOST_HELD);
        self.held.extract_if(.., |_, held| held.is_asked).take(excess).for_each(drop);
    }
}

impl Machine for Poller {
    type Event = Event;
    type Effect = Effect;

    fn handle(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Received(Some(messages)) => {
                (self.is_receiving, self.failures) = (false, 0);
                messages.into_iter().for_each(|message| self.take(message, now));
            }
            Event::Received(None) => {
                self.receive_at = after(now, RECEIVE_RETRY.wait(self.failures));
                (self.is_receiving, self.failures) = (false, self.failures.saturating_add(1));
            }
            Event::Assessed(impact) => {
                self.is_asking = false;
                self.assess(&impact);
            }
            Event::Checked(asked, statuses) => {
                self.checks.repeat_after(CHECK_EVERY, now);
                for (check, status) in statuses {
                    let known = self.to_retire.get(&status.id).copied();
                    let found = Ailment::of(&status, asked).map(|ailment| (ailment, check));
                    self.to_retire.extend(found.max(known).map(|worst| (status.id, worst)));
                }
            }
        }
    }

    fn tells_of_failure(event: &Event) -> bool {
        matches!(event, Event::Received(None))
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        effects.extend(self.to_delete.drain(..).map(Effect::Delete));
        if !self.to_retire.is_empty() {
            effects.push(Effect::Retire(std::mem::take(&mut self.to_retire)));
        }
        let mut check_at = None;
        if self.checks.start(now, &mut check_at) {
            effects.push(Effect::CheckStatus);
        }
        let mut receive_at = (self.has_queue && !self.is_receiving).then_some(self.receive_at);
        if receive_at.take_if(|time| *time <= now).is_some() {
            self.is_receiving = true;
            effects.push(Effect::Receive);
        }
        let mut ask_at = (!self.is_asking && !self.held.is_empty()).then_some(self.ask_at);
        if ask_at.take_if(|time| *time <= now).is_some() {
            (self.is_asking, self.ask_at) = (true, after(now, ASK_AGAIN));
            let notices = self.held.values_mut().flat_map(|held| {
                held.is_asked = true;
                held.notice.instances.iter().map(|instance| (instance.clone(), held.notice.kind))
            });
            effects.push(Effect::Interrupt(notices.collect()));
        }
        [receive_at, ask_at, check_at].into_iter().flatten().min()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Gives the poller these warnings while a launch is open, and returns the instances that it asks about.
    fn receive(poller: &mut Poller, instances: impl Iterator<Item = String>) -> Vec<String> {
        let warning = |id: String| {
            let kind = "EC2 Spot Instance Interruption Warning";
            let body = json!({"version": "0", "source": "aws.ec2", "detail-type": kind, "detail": {"instance-id": id}});
            QueueMessage { receipt: id.clone(), id, body: body.to_string() }
        };
        let (now, mut effects) = (Timestamp::UNIX_EPOCH, Vec::new());
        poller.handle(Event::Received(Some(instances.map(warning).collect())), now);
        poller.poll(now, &mut effects);
        poller.handle(Event::Assessed(Impact { affected: Vec::new(), launching: ["claim".into()].into() }), now);
        poller.poll(now, &mut effects);
        let asked = effects.into_iter().flat_map(|effect| match effect {
            Effect::Interrupt(notices) => notices,
            Effect::Delete(receipt) => panic!("{receipt} was deleted"),
            _ => Vec::new(),
        });
        asked.map(|(instance, _)| instance).collect()
    }

    #[test]
    fn a_flood_of_notices_that_must_wait_is_bounded_and_hides_no_later_one() {
        let mut poller = Poller::new(true);
        receive(&mut poller, (0..MOST_HELD + 5).map(|number| format!("i-{number}")));
        assert!(receive(&mut poller, ["i-ours".to_owned()].into_iter()).contains(&"i-ours".to_owned()));
        assert_eq!(poller.held.len(), MOST_HELD);
    }
}
