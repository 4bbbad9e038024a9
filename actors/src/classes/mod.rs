//! The node class actor: resolves each EC2NodeClass, writes its status, offers its catalogue to the ledger,
//! judges its claims for drift, and cleans up after it.

mod blocks;
mod catalog;
mod discovery;
mod drift;
mod dry_run;
#[cfg(test)]
pub(crate) mod fake_cloud;
mod foresight;
mod inheritance;
mod jobs;
mod judging;
mod lookup;
mod machine;
mod markets;
mod object;
mod profiles;
mod stamp;
#[cfg(test)]
pub(crate) mod tests;
mod tracked;
mod verdict;

use std::rc::Rc;
use std::sync::Arc;

pub(crate) use foresight::{Foreseen, Surroundings};
pub(crate) use inheritance::{Inheritance, prepare_for_takeover};
pub(crate) use lookup::Schedule;
use machine::{Event, Question, Resolver};
use object::{ClassObject, KIND};
pub(crate) use profiles::delete as delete_profile;
use tenon_ec2::{Movement, ResolvedClass};
use tenon_model::{InstanceType, Symbol};

use crate::launcher::Templates;
use crate::mailbox::Mailbox;
use crate::ports::CloudError;
use crate::services::Services;
use crate::{ActorName, watch};

#[derive(Clone, Debug)]
pub(crate) enum Readiness {
    Ready(Arc<ResolvedClass>),
    /// It is invalid, lacks something, is being deleted or is gone.
    NotReady(String),
    /// AWS or the API server has not answered, so nothing is known against it.
    Unknown(String),
    /// The first answers of this term, or since an edit, are on their way.
    Resolving,
}

/// What is known of a launched instance's type and zone.
pub(crate) struct Description {
    pub instance_type: Option<InstanceType>,
    pub zone_id: Option<Symbol>,
}

/// The node class actor's address.
#[derive(Clone)]
pub(crate) struct Classes(Mailbox<Event>);

impl Classes {
    /// Waits while the class is [resolving](Readiness::Resolving).
    pub async fn readiness(&self, class: Symbol) -> Readiness {
        self.0.ask(|reply| Event::Asked(Question::Readiness { class, reply })).await
    }

    /// The class's catalogue shows the change at once, rather than at EC2's next count.
    pub async fn count(&self, movement: Movement) {
        self.0.send(Event::Moved(movement)).await;
    }

    /// Fails only if instance types have never been listed in this term.
    pub async fn describe(
        &self,
        class: Symbol,
        instance_type: Symbol,
        zone: Symbol,
    ) -> Result<Description, CloudError> {
        self.0.ask(|reply| Event::Asked(Question::Describe { class, instance_type, zone, reply })).await
    }
}

/// The future runs the actor and its watch.
pub(crate) fn start(services: &Services, templates: Rc<Templates>) -> (Classes, impl Future<Output = ()>) {
    let actor = services.actor::<Resolver>(ActorName::Classes);
    let mailbox = actor.mailbox();
    let classes = Classes(mailbox.clone());
    let running = async move {
        let read = |json: &str| ClassObject::read(json).map(Some);
        let deliver = async |change| mailbox.send(Event::Changed(change)).await;
        let perform = async |effect| Some(jobs::perform(services, &templates, effect).await);
        let inheritance = services.warm.classes.borrow().clone();
        futures::join!(
            actor.run(Resolver::new(&services.config, inheritance), perform),
            markets::follow(services, &mailbox),
            blocks::drain_in_time(services),
            watch::follow(&*services.cluster, KIND, read, deliver),
        );
    };
    (classes, running)
}
