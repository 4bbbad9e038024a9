//! Every write to a Node or a NodeClaim: launch, registration, initialization, fences, drain and termination.
//!
//! Each step follows from what is stored and what the ledger intends, so a new leader needs no separate recovery.
//! [`Agenda`] is public so that the loom models can drive it. It is not a stable interface.

mod agenda;
mod drain;
mod launch;
mod machine;
mod patches;
mod perform;
mod status;
mod termination;

pub use self::agenda::{Action, Agenda, Progress, Step};
use self::machine::{Effect, Event, Lifecycle};
pub use self::patches::conclusion;
use crate::ActorName;
use crate::launcher::Launcher;
use crate::services::Services;

pub(crate) async fn run(services: &Services, launcher: &Launcher) {
    let perform = async |effect| {
        Some(match effect {
            Effect::AwaitChanges => Event::Changed(services.ledger.changed_hosts().await),
            Effect::Look(host) => Event::Looked(host.clone(), services.ledger.case(host).await.map(Box::new)),
            Effect::Perform(mut job) => {
                let outcome = perform::perform(services, launcher, &mut job).await;
                Event::Performed(job, outcome)
            }
        })
    };
    services.actor(ActorName::Lifecycle).run(Lifecycle::new(services.config.settle), perform).await;
}
