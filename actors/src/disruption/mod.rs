//! Voluntary commands: choosing them, and taking each through its rounds of read, judge and evict.

mod balance;
mod choosing;
mod machine;
mod reporting;
mod round;

use self::machine::{Disruption, Effect, Event};
use crate::ActorName;
use crate::ledger::{Bulletin, Grant};
use crate::services::Services;

pub(crate) async fn run(services: &Services) {
    let perform = async |effect| {
        Some(match effect {
            Effect::Survey => choosing::remove_empty_nodes(services).await,
            Effect::Search => choosing::search(services).await,
            Effect::AwaitRounds => Event::Due(due_rounds(services).await),
            Effect::Round(grant, reads) => Event::RoundEnded { reads, has_failed: round::take(services, grant).await },
        })
    };
    let actor = services.actor(ActorName::Disruption).run(Disruption::default(), perform);
    futures::join!(actor, reporting::explain_protections(services));
}

async fn due_rounds(services: &Services) -> Vec<Grant> {
    let mut due = Vec::new();
    for bulletin in services.ledger.bulletins().await {
        match bulletin {
            Bulletin::Due(grant) => due.push(grant),
            Bulletin::Aborted { record, targets, cause } => {
                reporting::aborted(services, &record, &targets, &cause).await
            }
        }
    }
    due
}
