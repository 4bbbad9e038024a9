//! All that happens in one order, with who caused it and what each replica had been told. The observer reads it.

use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use jiff::Timestamp;
use tenon_actors::ports::Kind;
use tenon_model::{Symbol, Version};

use crate::api_server::Change;
use crate::cloud::Instance;
use crate::faults::{Call, Replica, Verb};
use crate::time::Time;

/// A place in the history. Many things happen at one virtual time, and `order` tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub at: Timestamp,
    order: u64,
}

impl Moment {
    pub fn earlier_by(self, time: Duration) -> Self {
        Self { at: self.at.checked_sub(time).unwrap_or(Timestamp::MIN), order: 0 }
    }
}

/// A call from a controller.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub replica: Replica,
    pub verb: Verb,
    pub kind: Option<Kind>,
    /// The object, or the node whose pods are listed.
    pub name: Symbol,
    pub sent: Moment,
}

#[derive(Clone, Debug)]
pub(crate) enum Fact {
    /// The replica has forgotten everything.
    Started(Replica),
    /// With no request, it was not a controller's doing.
    Wrote(Change, Option<Request>),
    /// It was launched, or told to terminate.
    Instance(Box<Instance>, Option<Request>),
    /// The reply has reached the replica, and shows how things stood at `served`.
    Read { request: Request, served: Moment },
    /// The replica has been handed every change of this kind up to the version.
    Told { replica: Replica, kind: Kind, version: Version },
    /// EC2 has said that it will take this node's instance.
    Warned(Symbol),
    /// A status check of this node's instance fails from now on.
    Impaired(Symbol),
    /// All its status checks pass again.
    Mended(Symbol),
    /// The sender may never learn whether this eviction happened.
    DoubtfulEviction(Request),
}

pub(crate) struct Journal {
    time: Time,
    changes: UnboundedReceiver<Change>,
    instances: UnboundedReceiver<Instance>,
    moments: u64,
    facts: Vec<(Moment, Fact)>,
}

impl Journal {
    pub fn new(time: Time, changes: UnboundedReceiver<Change>, instances: UnboundedReceiver<Instance>) -> Self {
        Self { time, changes, instances, moments: 0, facts: Vec::new() }
    }

    fn moment(&mut self, at: Timestamp) -> Moment {
        self.moments += 1;
        Moment { at, order: self.moments }
    }

    /// Puts whatever has happened since the last look down to `cause`.
    pub fn attribute(&mut self, cause: Option<&Request>) {
        let first = self.facts.len();
        while let Ok(change) = self.changes.try_recv() {
            if change.object.key.kind != Kind::EVENT {
                let moment = self.moment(change.at);
                self.facts.push((moment, Fact::Wrote(change, cause.cloned())));
            }
        }
        while let Ok(instance) = self.instances.try_recv() {
            let moment = self.moment(instance.stopped_at.unwrap_or(instance.launched_at));
            self.facts.push((moment, Fact::Instance(Box::new(instance), cause.cloned())));
        }
        self.facts[first..].sort_by_key(|(moment, _)| *moment);
    }

    pub fn now(&mut self) -> Moment {
        self.attribute(None);
        self.moment(self.time.now())
    }

    pub fn request(&mut self, call: &Call<'_>) -> Request {
        let name = call.body["spec.nodeName"].as_str().unwrap_or(call.name).into();
        Request { replica: call.replica, verb: call.verb, kind: call.kind, name, sent: self.now() }
    }

    pub fn record(&mut self, fact: Fact) {
        let moment = self.now();
        self.facts.push((moment, fact));
    }

    pub fn take(&mut self) -> Vec<(Moment, Fact)> {
        self.attribute(None);
        std::mem::take(&mut self.facts)
    }
}
