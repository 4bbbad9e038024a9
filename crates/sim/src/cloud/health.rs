//! Status checks and scheduled events.

use jiff::Timestamp;
use tenon_ec2::wire::{Filter, InstanceStatus, ScheduledEvent, Tags};

use super::filters::passes;
use super::{Reply, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusCheck {
    Instance,
    System,
}

#[derive(Default)]
pub(super) struct Health {
    /// Each with when it began to fail.
    pub failures: Vec<(StatusCheck, Timestamp)>,
    pub event: Option<ScheduledEvent>,
}

impl Health {
    fn summary(&self, check: StatusCheck) -> &'static str {
        if self.failures.iter().any(|(failed, _)| *failed == check) { "impaired" } else { "ok" }
    }
}

impl State {
    pub(super) fn describe_status(&self, filters: &[Filter], now: Timestamp) -> Reply<Vec<InstanceStatus>> {
        let (mut found, sound) = (Vec::new(), Health::default());
        for instance in self.instances.listed(now).filter(|instance| instance.is_alive()) {
            let health = self.health.get(&instance.id).unwrap_or(&sound);
            let attribute = |filter: &str| match filter {
                "instance-status.status" => Some(health.summary(StatusCheck::Instance)),
                "system-status.status" => Some(health.summary(StatusCheck::System)),
                "event.code" => Some(health.event.as_ref().map_or("", |event| event.code.as_str())),
                _ => None,
            };
            if passes(filters, &Tags::new(), attribute)? {
                found.push(InstanceStatus {
                    id: instance.id.clone(),
                    impaired_since: health.failures.iter().map(|(_, since)| *since).min(),
                    events: health.event.iter().cloned().collect(),
                });
            }
        }
        Ok(found)
    }
}
