//! Whether a pool's nodes manage to register, for its `NodeRegistrationHealthy` condition.

use std::collections::{BTreeMap, VecDeque};

use tenon_model::condition_types::{LAUNCHED, NODE_REGISTRATION_HEALTHY};
use tenon_model::{Claim, Condition, Pool, Symbol, Truth, Uid};

use super::Ledger;

const REMEMBERED: usize = 4;
const TOO_MANY_FAILURES: usize = 2;

/// A failure has the reason and the message for the condition.
pub(crate) type Start = Result<(), (Symbol, String)>;

/// A pool's uid, its generation and its class's. An edit may be the cure, so it clears the record.
type Edition = (Uid, i64, i64);

/// By pool, the latest last.
#[derive(Default)]
pub(super) struct Starts(BTreeMap<Symbol, (Edition, VecDeque<Start>)>);

fn failure(condition: &Condition) -> Start {
    Err((condition.reason.clone(), condition.message.clone()))
}

impl Ledger {
    fn edition(&self, pool: &Pool) -> Edition {
        (pool.meta.uid.clone(), pool.meta.generation, self.class(&pool.class).map_or(0, |class| class.0.generation))
    }

    /// This term's record, or one that would give the stored condition.
    fn starts(&self, pool: &Pool) -> VecDeque<Start> {
        let edition = self.edition(pool);
        if let Some((_, starts)) = self.term.starts.0.get(&pool.meta.name).filter(|(known, _)| *known == edition) {
            return starts.clone();
        }
        let is_current = |stored: &&Condition| {
            (stored.observed_generation, pool.reported_class_generation) == (edition.1, edition.2)
        };
        match pool.conditions.get(NODE_REGISTRATION_HEALTHY).filter(is_current) {
            Some(stored) if stored.status == Truth::True => [Ok(())].into(),
            Some(stored) if stored.status == Truth::False => vec![failure(stored); TOO_MANY_FAILURES].into(),
            _ => VecDeque::new(),
        }
    }

    /// `None` while too little is known.
    pub(super) fn registration_health(&self, pool: &Pool) -> Option<Start> {
        let (successes, failures): (Vec<_>, Vec<_>) = self.starts(pool).into_iter().partition(Result::is_ok);
        if failures.len() >= TOO_MANY_FAILURES { failures } else { successes }.pop()
    }

    pub(super) fn note_start(&mut self, claim: &Claim, start: Start) {
        let is_owner = |pool: &&std::sync::Arc<Pool>| claim.meta.owners.iter().any(|owner| owner.uid == pool.meta.uid);
        let Some(pool) = claim.pool().and_then(|name| self.pools.get(name)).filter(is_owner) else { return };
        let (name, edition, mut starts) = (pool.meta.name.clone(), self.edition(pool), self.starts(pool));
        if starts.len() == REMEMBERED {
            starts.pop_front();
        }
        starts.push_back(start);
        self.term.starts.0.retain(|name, _| self.pools.get(name).is_some());
        self.term.starts.0.insert(name, (edition, starts));
        self.term.news.pools = true;
    }

    /// The claim has been deleted because its time to launch or to register ran out.
    pub(super) fn note_failed_start(&mut self, claim: &Claim) {
        let start = match claim.conditions.get(LAUNCHED).filter(|launched| launched.status != Truth::True) {
            Some(launched) => failure(launched),
            None => Err(("RegistrationFailed".into(), "its nodes do not register".to_owned())),
        };
        self.note_start(claim, start);
    }
}
