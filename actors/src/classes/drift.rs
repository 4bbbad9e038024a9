//! When claims are judged against their classes: at once when a class's standard changes, and then round by round.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::Standard;
use tenon_ec2::wire::Instance;
use tenon_model::{Symbol, after};

use super::lookup::Schedule;
use super::object::ClassObject;
use super::tracked::Tracked;
use crate::clock::Backoff;

/// A round that has its evidence makes no call, so new claims need not wait for the next listing.
const ROUND_EVERY: Duration = Duration::from_secs(30);
const RETRY: Backoff = Backoff::seconds(1, 60);
const EVIDENCE_GOOD_FOR: Duration = Duration::from_secs(5 * 60);

/// What EC2 has said, kept from round to round. Each part is asked for only when a verdict needs it.
#[derive(Debug, Default)]
pub(super) struct Evidence {
    /// By id, without their tags.
    pub instances: Option<BTreeMap<String, Instance>>,
    /// The instance types that are sold anywhere, and the zones in which any is.
    pub offerings: Option<(BTreeSet<Symbol>, BTreeSet<Symbol>)>,
}

#[derive(Debug)]
pub(super) struct Inquiry {
    pub classes: Vec<(Arc<ClassObject>, Arc<Standard>)>,
    pub evidence: Evidence,
}

#[derive(Default)]
pub(super) struct Findings {
    pub evidence: Evidence,
    /// A call failed, or a class's hash waits for those of its claims.
    pub is_unfinished: bool,
}

#[derive(Default)]
pub(super) struct Rounds {
    schedule: Schedule,
    /// The standard that each class was last judged by.
    judged: BTreeMap<Symbol, Arc<Standard>>,
    evidence: Evidence,
    evidence_expires: Timestamp,
}

/// The status is stored first, so that a verdict can be checked against it.
fn settled_standard(class: &Tracked) -> Option<&Arc<Standard>> {
    class.standard.as_ref().filter(|_| class.new_status.is_none() && !class.writes.is_running())
}

impl Rounds {
    pub fn start(
        &mut self,
        classes: &BTreeMap<Symbol, Tracked>,
        now: Timestamp,
        deadline: &mut Option<Timestamp>,
    ) -> Option<Inquiry> {
        let settled = || classes.iter().filter_map(|(name, class)| Some((name, class, settled_standard(class)?)));
        if self.schedule.is_running() || settled().next().is_none() {
            return None;
        }
        if settled().any(|(name, _, standard)| self.judged.get(name).is_none_or(|old| !Arc::ptr_eq(old, standard))) {
            // Whoever changed a class's groups may have changed its instances' too.
            (self.schedule, self.evidence_expires) = (Schedule::default(), now);
        }
        if !self.schedule.start(now, deadline) {
            return None;
        }
        if now >= self.evidence_expires {
            (self.evidence, self.evidence_expires) = (Evidence::default(), after(now, EVIDENCE_GOOD_FOR));
        }
        self.judged.retain(|name, _| classes.contains_key(name));
        self.judged.extend(settled().map(|(name, _, standard)| (name.clone(), standard.clone())));
        let classes = settled().map(|(_, class, standard)| (class.object.clone(), standard.clone())).collect();
        Some(Inquiry { classes, evidence: std::mem::take(&mut self.evidence) })
    }

    pub fn finish(&mut self, Findings { evidence, is_unfinished }: Findings, now: Timestamp) {
        self.evidence = evidence;
        match is_unfinished {
            true => self.schedule.retry(RETRY, now),
            false => self.schedule.repeat_after(ROUND_EVERY, now),
        }
    }
}
