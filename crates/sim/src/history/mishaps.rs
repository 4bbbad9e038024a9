//! What goes wrong by itself: watches, services, instances and the controller's own processes.

use std::time::Duration;

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::{CapacityType, after, keys};

use super::calls::{Outage, Service, describe};
use super::manifests::TYPES;
use super::{Aim, Storm};
use crate::cloud::{Instance, Shortage, StatusCheck};
use crate::faults::{Fault, Replica};
use crate::journal::Fact;
use crate::json::{items, text};
use crate::kinds::NODE_CLASS;
use crate::sync::lock;

const SPOT_WARNING: Duration = Duration::from_secs(120);

fn notice(kind: &str, instance: &str) -> String {
    let detail = json!({"instance-id": instance, "state": "terminated"});
    json!({"version": "0", "source": "aws.ec2", "detail-type": kind, "detail": detail}).to_string()
}

/// Watches and calls.
impl Storm {
    fn watched_kind(&mut self) -> Kind {
        let rare = self.dice.one_of([
            Kind::NAMESPACE,
            Kind::DISRUPTION_BUDGET,
            Kind::VOLUME_CLAIM,
            Kind::VOLUME_ATTACHMENT,
            NODE_CLASS,
        ]);
        self.dice.one_of([Kind::POD, Kind::POD, Kind::NODE, Kind::NODE, Kind::NODE_CLAIM, Kind::NODE_POOL, rare])
    }

    pub(super) fn stall(&mut self, kind: Kind) {
        let (wait, expires) = (self.dice.seconds(5..=70), self.dice.percent(35));
        self.sim.stall_watches(kind);
        self.note("watches stalled", "Fault", format!("watches of {} stall", kind.plural));
        self.later(wait, move |storm| {
            if expires {
                storm.expire(kind);
            } else {
                storm.note("watches resumed", "Fault", format!("watches of {} resume", kind.plural));
            }
            storm.sim.resume_watches(kind);
        });
    }

    fn expire(&mut self, kind: Kind) {
        self.sim.expire_watches(kind);
        self.note("relists", "Fault", format!("watches of {} end with 410 Gone", kind.plural));
    }

    pub(super) fn trouble_watches(&mut self, _: Aim<'_>) -> Option<()> {
        let kind = self.watched_kind();
        match self.dice.number(0..=3) {
            0 => self.expire(kind),
            1 => {
                let (lag, wait) = (self.dice.number(1..=12), self.dice.seconds(20..=120));
                self.sim.lag_watches(kind, Duration::from_secs(lag));
                let what = format!("watches of {} lag by {lag} s, for {} s", kind.plural, wait.as_secs());
                self.note("watches lagging", "Fault", what);
                self.later(wait, move |storm| storm.sim.lag_watches(kind, Duration::ZERO));
            }
            _ => self.stall(kind),
        }
        Some(())
    }

    pub(super) fn break_service(&mut self, _: Aim<'_>) -> Option<()> {
        let kind = self.dice.one_of([Kind::POD, Kind::NODE, Kind::NODE_CLAIM, Kind::LEASE]);
        let service =
            self.dice.one_of([Service::ApiServer, Service::Objects(kind), Service::Objects(kind), Service::Aws]);
        let fault = self.dice.one_of([None, Some(Fault::Fail), Some(Fault::Throttle), Some(Fault::LoseReply)]);
        let lasts = self.dice.seconds(2..=25);
        lock(&self.calls).outage = Some(Outage { service, fault, until: after(self.sim.now(), lasts) });
        let how = fault.map_or("goes wrong".to_owned(), |fault| describe(fault).1);
        self.note("outages", "Fault", format!("for {} s, each call to {} {how}", lasts.as_secs(), service.name()));
        Some(())
    }
}

/// EC2.
impl Storm {
    fn instance(&mut self, aim: Aim<'_>) -> Option<Instance> {
        let alive = self.sim.instances().into_iter().filter(Instance::is_alive);
        self.dice.any(alive.filter(|instance| aim.is_none_or(|node| instance.node_name == node)))
    }

    fn tell_observer(&self, fact: Fact) {
        self.sim.faults.journal(|journal| journal.record(fact));
    }

    pub(super) fn lose_instance(&mut self, aim: Aim<'_>) -> Option<()> {
        let instance = self.instance(aim)?;
        self.sim.terminate(&instance.id);
        if self.dice.percent(50) {
            self.sim.send_message(notice("EC2 Instance State-change Notification", &instance.id));
        }
        self.note("instances lost", "EC2", format!("loses {}, the instance of {}", instance.id, instance.node_name));
        Some(())
    }

    pub(super) fn lose_replacement(&mut self, aim: Aim<'_>) -> Option<()> {
        let node = self.node(aim)?;
        let record: Value = text(&node.value["metadata"]["annotations"][keys::COMMAND_RECORD]).parse().ok()?;
        let name = text(self.dice.any(items(&record["replacements"]))?);
        let claim = self.sim.api().get(&ObjectKey::global(Kind::NODE_CLAIM, name))?;
        let provider_id = text(&claim.value["status"]["providerID"]);
        let instance = self.sim.instances().into_iter().find(|instance| provider_id.ends_with(&instance.id))?;
        self.lose_instance(Some(&instance.node_name))?;
        self.count("replacements lost");
        Some(())
    }

    pub(super) fn interrupt(&mut self, aim: Aim<'_>) -> Option<()> {
        let Instance { id, node_name, .. } = self.instance(aim)?;
        self.tell_observer(Fact::Warned(node_name.clone()));
        self.note("spot notices", "EC2", format!("will take {id}, the instance of {node_name}"));
        let message = notice("EC2 Spot Instance Interruption Warning", &id);
        self.sim.send_message(message.clone());
        if self.dice.percent(40) {
            let wait = self.dice.seconds(0..=60);
            self.later(wait, move |storm| storm.sim.send_message(message));
        }
        self.later(SPOT_WARNING, move |storm| _ = storm.lose_instance(Some(&node_name)));
        Some(())
    }

    pub(super) fn send_junk(&mut self, aim: Aim<'_>) -> Option<()> {
        let message = match self.dice.number(0..=2) {
            0 => "not an event".to_owned(),
            1 => notice("EC2 Spot Instance Interruption Warning", "i-0123456789abcdef0"),
            _ => notice("EC2 Instance Rebalance Recommendation", &self.instance(aim)?.id),
        };
        self.note("harmless messages", "EC2", format!("sends {message}"));
        self.sim.send_message(message);
        Some(())
    }

    pub(super) fn impair(&mut self, aim: Aim<'_>) -> Option<()> {
        let Instance { id, node_name, .. } = self.instance(aim)?;
        if self.dice.percent(30) {
            self.sim.schedule_event(&id, "instance-retirement");
            self.note("retirements", "EC2", format!("will retire {id}, the instance of {node_name}"));
            self.tell_observer(Fact::Warned(node_name));
        } else {
            self.sim.fail_status_check(&id, self.dice.one_of([StatusCheck::Instance, StatusCheck::System]));
            self.note("status checks failed", "EC2", format!("finds {id} impaired, the instance of {node_name}"));
            self.tell_observer(Fact::Impaired(node_name.clone()));
            if self.dice.percent(50) {
                let wait = self.dice.seconds(60..=130);
                self.later(wait, move |storm| {
                    storm.sim.pass_status_checks(&id);
                    storm.tell_observer(Fact::Mended(node_name));
                    storm.note("status checks recovered", "EC2", format!("finds {id} healthy again"));
                });
            }
        }
        Some(())
    }

    pub(super) fn leak(&mut self, _: Aim<'_>) -> Option<()> {
        let instance = self.sim.leak_instance(self.dice.percent(50));
        self.note("instances leaked", "EC2", format!("runs {}, which no claim has asked for", instance.id));
        Some(())
    }

    pub(super) fn run_short(&mut self, _: Aim<'_>) -> Option<()> {
        let instance_type = self.dice.percent(70).then(|| self.dice.one_of(TYPES));
        let capacity_type = self.dice.percent(40).then_some(CapacityType::Spot);
        let wait = self.dice.seconds(10..=90);
        let (which, how) = (instance_type.unwrap_or("any type"), capacity_type.map_or("", |_| " as spot"));
        self.note("shortages", "EC2", format!("has no capacity of {which}{how} for {} s", wait.as_secs()));
        self.sim.set_shortages([Shortage { instance_type: instance_type.map(Into::into), zone: None, capacity_type }]);
        self.later(wait, |storm| storm.sim.set_shortages([]));
        Some(())
    }
}

/// Processes.
impl Storm {
    /// The holder of the Lease, unless it is in trouble already.
    fn leader(&self) -> Option<Replica> {
        let lease = self.sim.api().list(Kind::LEASE).pop()?;
        let number = text(&lease.value["spec"]["holderIdentity"]).strip_prefix("replica-")?.split('_').next()?;
        Some(Replica(number.parse().ok()?)).filter(|replica| !self.down.contains(replica))
    }

    pub(super) fn upset_leader(&mut self, _: Aim<'_>) -> Option<()> {
        let leader = self.leader()?;
        let subject = format!("Replica {}", leader.0);
        self.down.insert(leader);
        let (freezes, wait) = match self.dice.number(0..=3) {
            0 => {
                self.sim.stop(leader);
                self.note("SIGTERMs", &subject, "gets SIGTERM".into());
                (false, self.dice.seconds(1..=15))
            }
            1 => {
                self.sim.set_frozen(leader, true);
                self.note("leaders frozen", &subject, "freezes".into());
                (true, self.dice.seconds(5..=50))
            }
            _ => {
                self.sim.crash(leader);
                self.note("crashes", &subject, "is killed".into());
                (false, self.dice.seconds(0..=15))
            }
        };
        self.later(wait, move |storm| {
            storm.down.remove(&leader);
            if freezes {
                let counted =
                    if storm.leader() == Some(leader) { "wakes as leader" } else { "wakes without the Lease" };
                storm.sim.set_frozen(leader, false);
                storm.note(counted, &subject, counted.into());
            } else {
                storm.sim.restart(leader);
                storm.note("restarts", &subject, "starts again".into());
            }
        });
        Some(())
    }
}
