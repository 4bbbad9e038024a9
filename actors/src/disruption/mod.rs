//! Voluntary commands: choosing them, and taking each through its rounds of read, judge and evict.

mod choosing;
mod machine;
mod round;

use tracing::info;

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
            Effect::Round(grant, reads) => {
                round::take(services, grant).await;
                Event::RoundEnded(reads)
            }
        })
    };
    services.actor(ActorName::Disruption).run(Disruption::default(), perform).await;
}

async fn due_rounds(services: &Services) -> Vec<Grant> {
    let mut due = Vec::new();
    for bulletin in services.ledger.bulletins().await {
        match bulletin {
            Bulletin::Due(grant) => due.push(grant),
            Bulletin::Aborted { command, targets, cause } => {
                for target in &targets {
                    info!(%command, node = %target.node.meta.name, %cause, "aborted a command");
                    services.recorder.normal_on_both(target, "DisruptionBlocked", &format!("The node stays: {cause}"));
                }
            }
        }
    }
    due
}
