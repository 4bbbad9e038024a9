//! What a replica could have known when it sent a call. What it never read, it is held to know in full.

use std::collections::BTreeMap;
use std::time::Duration;

use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::Version;

use crate::faults::Replica;
use crate::journal::{Moment, Request};

/// How long a consistent read may be acted on: five seconds, and the rounding of timers.
pub(super) const VERDICT_LIFE: Duration = Duration::from_millis(5010);
/// How long the first write of a plan, a fence or a claim, may be tried again.
pub(super) const GRANT_LIFE: Duration = Duration::from_secs(60);

struct Read {
    request: Request,
    served: Moment,
    answered: Moment,
}

#[derive(Default)]
struct Memory {
    starts: Vec<Moment>,
    reads: Vec<Read>,
    told: BTreeMap<Kind, Vec<(Moment, Version)>>,
}

#[derive(Default)]
pub(super) struct Sight {
    replicas: BTreeMap<Replica, Memory>,
    writes: BTreeMap<Kind, Vec<(Version, Moment)>>,
}

impl Sight {
    pub fn start(&mut self, replica: Replica, now: Moment) {
        self.replicas.entry(replica).or_default().starts.push(now);
    }

    pub fn read(&mut self, request: Request, served: Moment, answered: Moment) {
        self.replicas.entry(request.replica).or_default().reads.push(Read { request, served, answered });
    }

    pub fn tell(&mut self, replica: Replica, kind: Kind, version: Version, now: Moment) {
        let told = self.replicas.entry(replica).or_default().told.entry(kind).or_default();
        told.push((now, told.last().map_or(version, |(_, newest)| version.max(*newest))));
    }

    pub fn write(&mut self, kind: Kind, version: Version, now: Moment) {
        self.writes.entry(kind).or_default().push((version, now));
    }

    /// The reads that the same process had its answers to, newest first.
    fn reads_before(&self, request: &Request) -> impl Iterator<Item = &Read> {
        let sent = request.sent;
        self.replicas.get(&request.replica).into_iter().flat_map(move |memory| {
            let started = memory.starts.iter().rfind(|start| **start < sent).copied();
            let reads = memory.reads.iter().rev().skip_while(move |read| read.answered > sent);
            reads.take_while(move |read| Some(read.answered) > started)
        })
    }

    fn last_list_of_pods(&self, request: &Request, node: &str) -> Option<&Read> {
        self.reads_before(request).find(|read| read.request.kind == Some(Kind::POD) && read.request.name == node)
    }

    /// When the final list of the node's pods was served. An older one than a verdict's life excuses only that long.
    pub fn final_list(&self, request: &Request, node: &str) -> Moment {
        let oldest = request.sent.earlier_by(VERDICT_LIFE);
        self.last_list_of_pods(request, node).map_or(request.sent, |list| list.served.max(oldest))
    }

    /// When the object was read in the round that ended with the final list of the node's pods.
    pub fn read_with_final_list(&self, request: &Request, node: &str, key: &ObjectKey) -> Moment {
        let end = self.last_list_of_pods(request, node).map_or(request, |list| &list.request);
        self.reads_before(end).find(|read| read.covers(key)).map_or(request.sent, |read| read.served)
    }

    /// When an object that many commands read was first read within a verdict's life, since any such read may be it.
    pub fn deciding_read(&self, request: &Request, key: &ObjectKey) -> Moment {
        let oldest = request.sent.earlier_by(VERDICT_LIFE);
        let recent = self.reads_before(request).take_while(|read| read.answered >= oldest);
        let served = recent.filter(|read| read.covers(key)).map(|read| read.served);
        served.filter(|served| *served >= oldest).min().unwrap_or(request.sent)
    }

    /// Up to when the replica's watch of this kind had told it everything, as of `moment`.
    pub fn watched_until(&self, replica: Replica, kind: Kind, moment: Moment) -> Moment {
        let told = self.replicas.get(&replica).and_then(|memory| memory.told.get(&kind));
        let Some((_, newest)) = told.and_then(|told| told.iter().rfind(|(at, _)| *at < moment)) else { return moment };
        let writes = self.writes.get(&kind).map_or(&[][..], Vec::as_slice);
        let first_untold = writes.get(writes.partition_point(|(version, _)| version <= newest));
        first_untold.map_or(moment, |(_, at)| moment.min(at.earlier_by(Duration::ZERO)))
    }
}

impl Read {
    fn covers(&self, key: &ObjectKey) -> bool {
        self.request.kind == Some(key.kind) && (self.request.name.is_empty() || self.request.name == key.name)
    }
}
