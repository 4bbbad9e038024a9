//! Room promised to pods. A nominated pod is not planned again, and its node is not removed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Node, Pod, Symbol, Uid, after};
use tenon_planner::{Host, HostId};

use super::Ledger;

/// How long kube-scheduler gets to use a node that is ready.
const BINDING_LIMIT: Duration = Duration::from_secs(20);
const REVIEW_EVERY: Duration = Duration::from_secs(1);

struct Nominee {
    pod: Arc<Pod>,
    /// The node was launched for this pod, rather than found.
    launched_for: bool,
    could_bind_since: Option<Timestamp>,
}

/// The late items that a node launched for a pod never gained.
pub(super) struct Letdown {
    pub node: Symbol,
    pub items: BTreeSet<Symbol>,
}

#[derive(Default)]
pub(super) struct Nominations {
    by_host: BTreeMap<HostId, BTreeMap<Uid, Nominee>>,
    host_of: BTreeMap<Uid, HostId>,
    /// Hosts that are kept a little longer, and since when a review has known it. The pod that one was promised to may
    /// be planned onto it again, or its successor, or a pod whose room it took.
    lingering: BTreeMap<HostId, Option<Timestamp>>,
    pub letdowns: BTreeMap<Uid, Letdown>,
    next_review: Timestamp,
}

impl Nominations {
    pub fn add(&mut self, pod: Arc<Pod>, host: &HostId, launched_for: bool) {
        self.host_of.insert(pod.uid.clone(), host.clone());
        let nominees = self.by_host.entry(host.clone()).or_default();
        nominees.insert(pod.uid.clone(), Nominee { pod, launched_for, could_bind_since: None });
    }

    pub fn contains(&self, pod: &Uid) -> bool {
        self.host_of.contains_key(pod)
    }

    pub fn on(&self, host: &HostId) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.by_host.get(host).into_iter().flat_map(|nominees| nominees.values().map(|nominee| &nominee.pod))
    }

    /// Whether a pod may be about to need this host.
    pub fn expects_pod_on(&self, host: &HostId) -> bool {
        self.by_host.contains_key(host) || self.lingering.contains_key(host)
    }

    pub fn linger(&mut self, host: HostId) {
        self.lingering.insert(host, None);
    }

    /// The pod has bound or gone, or must be planned again.
    pub fn forget(&mut self, pod: &Uid, bound_to: Option<&HostId>) {
        self.letdowns.remove(pod);
        let Some(host) = self.host_of.remove(pod) else { return };
        if bound_to != Some(&host) {
            self.linger(host.clone());
        }
        if let Some(nominees) = self.by_host.get_mut(&host) {
            nominees.remove(pod);
            if nominees.is_empty() {
                self.by_host.remove(&host);
            }
        }
    }

    /// Lets pods launch again.
    pub fn pardon(&mut self, deserves: impl Fn(&Letdown) -> bool) {
        self.letdowns.retain(|_, letdown| !deserves(letdown));
    }
}

enum Verdict {
    /// The node is not what it will be yet.
    Wait,
    CouldBind,
    Release,
    LetDown(Letdown),
}

impl Ledger {
    /// Ends the nominations that can no longer be kept, and says when to look again.
    pub(super) fn review_nominations(&mut self, now: Timestamp) -> Option<Timestamp> {
        if now >= self.term.nominations.next_review {
            self.term.nominations.next_review = after(now, REVIEW_EVERY);
            for host in self.term.nominations.by_host.keys().cloned().collect::<Vec<_>>() {
                self.review_host(&host, now);
            }
            let lingering = &mut self.term.nominations.lingering;
            let ended = lingering.extract_if(.., |_, since| now >= after(*since.get_or_insert(now), BINDING_LIMIT));
            self.term.news.disruption |= ended.count() > 0;
        }
        let Nominations { by_host, lingering, next_review, .. } = &self.term.nominations;
        (!by_host.is_empty() || !lingering.is_empty()).then_some(*next_review)
    }

    fn review_host(&mut self, id: &HostId, now: Timestamp) {
        let verdicts = match self.member(id).filter(|member| self.is_open(member)) {
            Some(member) if member.node.is_none() => return,
            Some(member) => self.judge(&self.host(&member, now), member.node, member.is_initialized()),
            None => return self.release_nominations(id),
        };
        for (uid, verdict) in verdicts {
            let nominations = &mut self.term.nominations;
            let Some(nominee) = nominations.by_host.get_mut(id).and_then(|nominees| nominees.get_mut(&uid)) else {
                continue;
            };
            let letdown = match verdict {
                Verdict::Wait => continue,
                // One that is still to be evicted cannot bind, however ready the node is.
                Verdict::CouldBind if nominee.pod.node.is_some() => continue,
                Verdict::CouldBind if now < after(*nominee.could_bind_since.get_or_insert(now), BINDING_LIMIT) => {
                    continue;
                }
                Verdict::CouldBind | Verdict::Release => None,
                Verdict::LetDown(letdown) => nominee.launched_for.then_some(letdown),
            };
            self.release(&uid);
            self.term.nominations.letdowns.extend(letdown.map(|letdown| (uid, letdown)));
        }
    }

    fn judge(&self, host: &Host, node: Option<&Arc<Node>>, initialized: bool) -> Vec<(Uid, Verdict)> {
        let mut room = host.allocatable.clone();
        for pod in host.pods.values() {
            room -= &pod.needs.requests;
        }
        let mut judge = |pod: &Pod| {
            let items = self.late_items.missing(&pod.needs, &host.labels, &host.allocatable);
            match node {
                Some(node) if !items.is_empty() && !host.starting => {
                    Verdict::LetDown(Letdown { node: node.meta.name.clone(), items })
                }
                _ if !items.is_empty() || !initialized => Verdict::Wait,
                // kube-scheduler gave the room to other pods.
                _ if !pod.needs.requests.fits_in(&room) => Verdict::Release,
                _ => {
                    room -= &pod.needs.requests;
                    Verdict::CouldBind
                }
            }
        };
        host.nominated.iter().map(|pod| (pod.uid.clone(), judge(pod))).collect()
    }

    pub(super) fn release_nominations(&mut self, host: &HostId) {
        for uid in self.term.nominations.on(host).map(|pod| pod.uid.clone()).collect::<Vec<_>>() {
            self.release(&uid);
        }
    }

    fn release(&mut self, pod: &Uid) {
        self.term.nominations.forget(pod, None);
        self.term.news.provisioner.new_pods = true;
    }

    /// A node that gains an item shows that whatever provides it works again.
    pub(super) fn pardon_pods_served_by(&mut self, old: Option<&Node>, new: &Node) {
        let has = |node: &Node, item: &str| node.labels.contains(item) || node.allocatable.get(item) > 0;
        let gained = |item: &Symbol| has(new, item) && !old.is_some_and(|old| has(old, item));
        self.term.nominations.pardon(|letdown| letdown.items.iter().any(gained));
    }
}
