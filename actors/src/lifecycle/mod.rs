//! Every write to a Node or a NodeClaim: launch, registration, initialization, fences, drain and termination. Also
//! the hints on pods, which come before registration.
//!
//! Each step follows from what is stored and what the ledger intends, so a new leader needs no separate recovery.
//! [`Agenda`] is public so that the loom models can drive it. It is not a stable interface.

mod agenda;
mod drain;
mod gate;
mod hints;
mod launch;
mod machine;
mod patches;
mod perform;
mod reporting;
mod status;
mod termination;

use tokio::sync::Semaphore;

pub use self::agenda::{Action, Agenda, Progress, Step};
use self::gate::Gate;
use self::machine::{Effect, Event, Lifecycle};
pub use self::patches::conclusion;
use crate::ActorName;
use crate::launcher::Launcher;
use crate::ledger::VERDICT_LIFETIME;
use crate::services::Services;

/// A round of a drain is good for seconds only, so its requests must not queue behind those of thousands of others.
const MOST_DRAINS: usize = 16;

pub(crate) async fn run(services: &Services, launcher: &Launcher) {
    // Nodes that EC2 is taking have places of their own.
    let (drains, urgent_drains) = (Semaphore::new(MOST_DRAINS), Semaphore::new(MOST_DRAINS));
    let (gate, keeper) = Gate::new();
    let perform = async |effect| {
        Some(match effect {
            Effect::AwaitChanges => Event::Changed(services.ledger.changed_hosts().await),
            Effect::Look(host) => Event::Looked(host.clone(), services.ledger.case(host).await.map(Box::new)),
            Effect::Perform(mut job) => {
                let places = if job.case.doom.is_some() { &urgent_drains } else { &drains };
                let place =
                    if matches!(job.step.action, Action::Drain(_)) { places.acquire().await.ok() } else { None };
                // By then its requests to the API server are over, and only EC2 can be keeping it.
                let give_way = async {
                    if let Some(_held) = place {
                        tokio::time::sleep(VERDICT_LIFETIME).await;
                    }
                    std::future::pending().await
                };
                let outcome = tokio::select! {
                    biased;
                    outcome = perform::perform(services, launcher, &gate, &mut job) => outcome,
                    outcome = give_way => outcome,
                };
                Event::Performed(job, outcome)
            }
        })
    };
    let hinting = async move {
        if services.config.scheduler_hints {
            futures::join!(keeper.run(services), hints::correct(services));
        }
    };
    futures::join!(hinting, services.actor(ActorName::Lifecycle).run(Lifecycle::new(services.config.settle), perform));
}
