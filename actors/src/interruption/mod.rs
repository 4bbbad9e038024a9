//! Polls the interruption queue and EC2's status checks. A message is deleted only once what it calls for is stored
//! in the cluster.

mod machine;
mod status_checks;

use jiff::Timestamp;
use tenon_ec2::wire::QueueMessage;
use tenon_ec2::{Notice, NoticeKind, Shortage};
use tenon_model::{CapacityType, Claim, Node, keys};
use tokio::sync::OnceCell;
use tracing::{info, warn};

use self::machine::{Effect, Event, Poller};
use crate::ActorName;
use crate::decisions::{self, Cause};
use crate::ledger::Affected;
use crate::metrics::{karpenter, seconds_between};
use crate::ports::{CloudError, Kind};
use crate::recorder::About;
use crate::services::Services;

pub(crate) async fn run(services: &Services) {
    let queue = services.config.interruption_queue.as_deref();
    // With no queue, the machine asks for nothing that needs its name.
    let (name, resolved) = (queue.unwrap_or_default(), OnceCell::new());
    let url = async || resolved.get_or_try_init(|| services.cloud.queue_url(name)).await;
    let complain = |error: &CloudError| warn!(queue = name, %error, "cannot use the interruption queue");
    let perform = async |effect| match effect {
        Effect::Receive => {
            let received = async { services.cloud.receive_messages(url().await?).await };
            let messages = received.await.inspect_err(complain).ok();
            messages.iter().flatten().for_each(|message| meter(services, message));
            Some(Event::Received(messages))
        }
        Effect::Interrupt(notices) => {
            let impact = services.ledger.interrupt(notices).await;
            for affected in &impact.affected {
                avoid_offering(services, affected);
                announce(services, affected);
            }
            Some(Event::Assessed(impact))
        }
        // After a failure the message comes again, and a repeat is harmless.
        Effect::Delete(receipt) => {
            let deleted = async { services.cloud.delete_message(url().await?, &receipt).await };
            if deleted.await.inspect_err(complain).is_ok() {
                services.metrics.of(&karpenter::MESSAGES_DELETED, []).inc();
            }
            None
        }
        Effect::CheckStatus => Some(Event::Checked(services.clock.now(), status_checks::read(services).await)),
        Effect::Retire(ailments) => {
            status_checks::retire(services, &ailments).await;
            None
        }
    };
    services.actor(ActorName::Interruption).run(Poller::new(queue.is_some()), perform).await;
}

fn meter(services: &Services, QueueMessage { body, .. }: &QueueMessage) {
    #[derive(serde::Deserialize)]
    struct Dated {
        time: Timestamp,
    }
    let kind = Notice::parse(body).map_or("no_op", |notice| Cause::interrupted(notice.kind).reason);
    services.metrics.of(&karpenter::MESSAGES_RECEIVED, [kind]).inc();
    if let Ok(Dated { time }) = serde_json::from_str(body) {
        services.metrics.of(&karpenter::MESSAGE_AGE, []).observe(seconds_between(time, services.clock.now()));
    }
}

/// It is short there even if this node was leaving anyway.
fn avoid_offering(services: &Services, Affected { kind, claim, .. }: &Affected) {
    let label = |key| claim.labels.get(key).cloned();
    let shortage = match kind {
        NoticeKind::SpotInterruption => {
            label(keys::INSTANCE_TYPE).zip(label(keys::ZONE)).map(|(instance_type, zone)| Shortage::Offering {
                instance_type,
                zone,
                capacity_type: CapacityType::Spot,
                placement: Default::default(),
            })
        }
        NoticeKind::ReservationInterruption => label(keys::RESERVATION_ID).map(Shortage::Reservation),
        _ => None,
    };
    services.shortages.mark(shortage, services.clock.now());
}

fn announce(services: &Services, Affected { instance, kind, claim, node, is_news }: &Affected) {
    if !is_news {
        return;
    }
    let (reason, message) = match kind {
        NoticeKind::SpotInterruption => ("SpotInterrupted", "EC2 takes the spot instance back in two minutes"),
        NoticeKind::RebalanceAdvice => ("SpotRebalanceRecommendation", "EC2 may soon take the spot instance back"),
        NoticeKind::ScheduledChange => ("InstanceUnhealthy", "AWS has scheduled a change to the instance"),
        NoticeKind::Stopping => ("InstanceStopping", "The instance is being stopped"),
        NoticeKind::Terminating => ("InstanceTerminating", "The instance is being terminated"),
        NoticeKind::ReservationInterruption => {
            ("CapacityReservationInstanceInterrupted", "EC2 takes the reserved capacity back")
        }
    };
    let decision = (*kind != NoticeKind::RebalanceAdvice).then(|| decisions::removal_id(&claim.meta.name));
    info!(decision, claim = %claim.meta.name, instance, reason, "received a notice");
    match kind {
        NoticeKind::RebalanceAdvice => {
            subjects(claim, node.as_deref()).for_each(|about| services.recorder.normal(about, reason, message));
        }
        _ => announce_removal(services, claim, node.as_deref(), reason, message),
    }
}

fn announce_removal(services: &Services, claim: &Claim, node: Option<&Node>, reason: &str, message: &str) {
    for about in subjects(claim, node) {
        services.recorder.warning(about.clone(), reason, message);
        services.recorder.warning(about, "TerminatingOnInterruption", "Removing the node: it was interrupted");
    }
}

fn subjects(claim: &Claim, node: Option<&Node>) -> impl Iterator<Item = About> {
    let node = node.map(|node| About::object(Kind::NODE, &node.meta));
    node.into_iter().chain([About::object(Kind::NODE_CLAIM, &claim.meta)])
}
