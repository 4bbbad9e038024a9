//! When to plan.

use std::time::Duration;

use jiff::Timestamp;
use tenon_model::after;

use crate::ledger::Demand;
use crate::shell::Machine;

/// Room and capacity also come back in ways that the ledger does not announce, such as the end of a shortage.
const RETRY_LEFT_PODS: Duration = Duration::from_secs(10);
const RETRY_REFUSED_PLAN: Duration = Duration::from_millis(100);

/// The greater, the sooner another is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pass {
    Complete,
    PodsLeft,
    Refused,
}

pub(super) enum Event {
    Demand(Demand),
    Finished(Pass),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Effect {
    AwaitDemand,
    Provision,
}

pub(super) struct Provisioner {
    idle: Duration,
    longest: Duration,
    /// When the first and the last pod of the open batch arrived.
    batch: Option<(Timestamp, Timestamp)>,
    retry: Option<Timestamp>,
    urgent: bool,
    listening: bool,
    planning: bool,
}

impl Provisioner {
    pub fn new(idle: Duration, longest: Duration) -> Self {
        Self { idle, longest, batch: None, retry: None, urgent: false, listening: false, planning: false }
    }

    fn retry_by(&mut self, time: Timestamp) {
        self.retry = Some(self.retry.map_or(time, |retry| retry.min(time)));
    }
}

impl Machine for Provisioner {
    type Event = Event;
    type Effect = Effect;

    fn handle(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Demand(demand) => {
                self.listening = false;
                self.urgent |= demand.urgent;
                if demand.new_pods {
                    self.batch = Some((self.batch.map_or(now, |(first, _)| first), now));
                }
                if demand.new_supply && (self.retry.is_some() || self.planning) {
                    self.retry_by(after(now, self.idle));
                }
            }
            Event::Finished(pass) => {
                self.planning = false;
                match pass {
                    Pass::Complete => self.retry = None,
                    Pass::PodsLeft => self.retry_by(after(now, RETRY_LEFT_PODS)),
                    Pass::Refused => self.retry_by(after(now, RETRY_REFUSED_PLAN)),
                }
            }
        }
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        if !std::mem::replace(&mut self.listening, true) {
            effects.push(Effect::AwaitDemand);
        }
        // A retry waits for an open batch, or it would cut that batch in two.
        let closes = self.batch.map(|(first, last)| after(first, self.longest).min(after(last, self.idle)));
        let due = self.urgent.then_some(now).or(closes).or(self.retry).filter(|_| !self.planning)?;
        if now < due {
            return Some(due);
        }
        (self.batch, self.retry, self.urgent, self.planning) = (None, None, false, true);
        effects.push(Effect::Provision);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PODS: Demand = Demand { new_pods: true, new_supply: false, urgent: false };
    const SUPPLY: Demand = Demand { new_pods: false, new_supply: true, urgent: false };

    /// The tenths of a second, over 30 s, at which passes start. Each ends at once.
    fn passes(demands: &[(i64, Demand)], outcome: Pass) -> Vec<i64> {
        let mut machine = Provisioner::new(Duration::from_secs(1), Duration::from_secs(10));
        let plans = |tenth: &i64| {
            let (now, mut effects) = (Timestamp::from_millisecond(tenth * 100).unwrap(), Vec::new());
            demands
                .iter()
                .filter(|(at, _)| at == tenth)
                .for_each(|(_, demand)| machine.handle(Event::Demand(*demand), now));
            machine.poll(now, &mut effects);
            let planned = effects.contains(&Effect::Provision);
            if planned {
                machine.handle(Event::Finished(outcome), now);
            }
            planned
        };
        (0..300).filter(plans).collect()
    }

    #[test]
    fn a_batch_closes_a_second_after_its_last_pod() {
        assert_eq!(passes(&[(0, PODS), (5, PODS), (12, SUPPLY), (100, SUPPLY)], Pass::Complete), [15]);
    }

    #[test]
    fn an_interruption_closes_the_batch_at_once() {
        assert_eq!(passes(&[(0, PODS), (3, Demand { urgent: true, ..SUPPLY })], Pass::Complete), [3]);
    }

    #[test]
    fn a_steady_stream_of_pods_is_cut_every_ten_seconds() {
        let stream: Vec<_> = (0..250).step_by(5).map(|tenth| (tenth, PODS)).collect();
        assert_eq!(passes(&stream, Pass::Complete), [100, 205, 255]);
    }

    #[test]
    fn pods_that_are_left_are_tried_again_and_sooner_when_supply_changes() {
        assert_eq!(passes(&[(0, PODS), (130, SUPPLY)], Pass::PodsLeft), [10, 110, 140, 240]);
    }
}
