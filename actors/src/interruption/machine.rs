//! Which messages to keep, and which to delete.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::wire::QueueMessage;
use tenon_ec2::{Notice, NoticeKind};
use tenon_model::{Symbol, after};

use crate::clock::Backoff;
use crate::ledger::Impact;
use crate::shell::Machine;

const RECEIVE_RETRY: Backoff = Backoff::seconds(1, 15);
const ASK_AGAIN: Duration = Duration::from_millis(250);
/// Past this, a message is left in the queue and comes again.
const MOST_HELD: usize = 10_000;

pub(super) enum Event {
    /// `None` after a failure.
    Received(Option<Vec<QueueMessage>>),
    Assessed(Impact),
}

pub(super) enum Effect {
    Receive,
    Interrupt(Vec<(String, NoticeKind)>),
    Delete(String),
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
    /// By message id.
    held: BTreeMap<String, Held>,
    to_delete: Vec<String>,
    is_receiving: bool,
    receive_at: Timestamp,
    failures: u32,
    is_asking: bool,
    ask_at: Timestamp,
}

impl Poller {
    fn take(&mut self, QueueMessage { id, receipt, body }: QueueMessage, now: Timestamp) {
        let has_room = self.held.len() < MOST_HELD;
        match (self.held.get_mut(&id), Notice::parse(&body)) {
            (Some(held), _) => held.receipt = receipt,
            (None, Some(notice)) if has_room => {
                self.held.insert(id, Held { notice, receipt, is_asked: false, suspects: None });
                self.ask_at = now;
            }
            (None, Some(_)) => {}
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
            let is_open =
                |instance: &String| is_deleting.get(instance).map_or(!suspects.is_empty(), |durable| !durable);
            held.notice.instances.retain(is_open);
            held.notice.kind == NoticeKind::RebalanceAdvice || held.notice.instances.is_empty()
        });
        self.to_delete.extend(finished.map(|(_, held)| held.receipt));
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
        }
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        effects.extend(self.to_delete.drain(..).map(Effect::Delete));
        let mut receive_at = (!self.is_receiving).then_some(self.receive_at);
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
        receive_at.into_iter().chain(ask_at).min()
    }
}
