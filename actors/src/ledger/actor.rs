//! The ledger's messages. It only ever answers: an actor that wants news asks, and is answered when there is some.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::NoticeKind;
use tenon_model::{Catalog, ClassRef, Symbol, Uid, after};
use tenon_planner::HostId;

use super::{
    Blocker, Case, ClaimOrder, ClassVerdict, Demand, Doom, EmptyNode, Grant, Holding, Impact, Ledger, Observation,
    Outlook, PoolReport, Proposal, Refusal, Verification,
};
use crate::mailbox::Reply;
use crate::shell::Machine;

pub(crate) enum Message {
    Observe(Box<Observation>),
    Ping(Reply<()>),
    BeginTerm,
    EndTerm,
    OfferCatalog(ClassRef, Option<(i64, Arc<Catalog>)>),
    ClaimsOfClass(ClassRef, Reply<Vec<Symbol>>),
    AwaitPoolReports(Reply<Vec<PoolReport>>),

    Interrupt(Vec<(String, NoticeKind)>, Reply<Impact>),
    Inventory(Reply<Vec<Holding>>),
    Condemn(HostId, Uid, Doom, Reply<bool>),
    ReportClassDrift(Vec<ClassVerdict>),

    AwaitDemand(Reply<Demand>),
    Outlook(Reply<Option<Outlook>>),
    Propose(Arc<Proposal>, Reply<Result<Vec<Arc<ClaimOrder>>, Refusal>>),

    AwaitEmptyNodes(Reply<Vec<EmptyNode>>),
    RequestRemovals(Vec<Symbol>, usize, Reply<Vec<Result<Grant, Blocker>>>),
    Commit(Grant, Box<Verification>, Reply<Result<(), Blocker>>),
    Abort(Grant),

    AwaitChangedHosts(Reply<BTreeSet<HostId>>),
    Case(HostId, Reply<Option<Case>>),
    CancelOrder(Symbol),
    EndCommand { claim: Symbol, command: Symbol },
}

#[derive(Default)]
struct Listeners {
    lifecycle: Option<Reply<BTreeSet<HostId>>>,
    provisioner: Option<Reply<Demand>>,
    disruption: Option<Reply<Vec<EmptyNode>>>,
    pools: Option<Reply<Vec<PoolReport>>>,
}

pub(crate) struct LedgerActor {
    ledger: Ledger,
    listeners: Listeners,
    next_survey: Timestamp,
}

impl LedgerActor {
    /// A node can become empty with no event, when a protection runs out or a stuck pod is given up.
    const SURVEY_AT_LEAST_EVERY: Duration = Duration::from_secs(30);

    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, listeners: Listeners::default(), next_survey: Timestamp::MIN }
    }
}

impl Machine for LedgerActor {
    type Event = Message;
    type Effect = Infallible;

    fn handle(&mut self, message: Message, now: Timestamp) {
        let Self { ledger, listeners, .. } = self;
        match message {
            Message::Observe(observation) => ledger.observe(*observation, now),
            Message::Ping(reply) => reply.send(()),
            Message::BeginTerm => ledger.begin_term(),
            Message::EndTerm => {
                *listeners = Listeners::default();
                ledger.end_term();
            }
            Message::OfferCatalog(class, offer) => ledger.offer_catalog(class, offer),
            Message::ClaimsOfClass(class, reply) => reply.send(ledger.claims_of_class(&class)),
            Message::AwaitPoolReports(reply) => listeners.pools = Some(reply),
            Message::Interrupt(notices, reply) => reply.send(ledger.interrupt(&notices)),
            Message::Inventory(reply) => reply.send(ledger.inventory()),
            Message::Condemn(host, uid, doom, reply) => reply.send(ledger.condemn(&host, &uid, doom)),
            Message::ReportClassDrift(verdicts) => ledger.report_class_drift(verdicts),
            Message::AwaitDemand(reply) => listeners.provisioner = Some(reply),
            Message::Outlook(reply) => reply.send(ledger.outlook(now)),
            Message::Propose(proposal, reply) => reply.send(ledger.propose(&proposal, now)),
            Message::AwaitEmptyNodes(reply) => listeners.disruption = Some(reply),
            Message::RequestRemovals(claims, most, reply) => reply.send(ledger.request_removals(&claims, most, now)),
            Message::Commit(grant, found, reply) => reply.send(ledger.commit(grant, *found, now)),
            Message::Abort(grant) => ledger.abort(grant),
            Message::AwaitChangedHosts(reply) => listeners.lifecycle = Some(reply),
            Message::Case(host, reply) => reply.send(ledger.case(&host)),
            Message::CancelOrder(name) => ledger.cancel_reservation(&name),
            Message::EndCommand { claim, command } => ledger.end_command(&claim, &command),
        }
    }

    fn poll(&mut self, now: Timestamp, _: &mut Vec<Infallible>) -> Option<Timestamp> {
        let Self { ledger, listeners, next_survey } = self;
        let next_review = ledger.review_nominations(now);
        let news = &mut ledger.term.news;
        if let Some(reply) = listeners.lifecycle.take_if(|_| !news.lifecycle.is_empty()) {
            reply.send(take(&mut news.lifecycle));
        }
        if let Some(reply) = listeners.provisioner.take_if(|_| news.provisioner != Demand::default()) {
            reply.send(take(&mut news.provisioner));
        }
        if let Some(reply) = listeners.disruption.take_if(|_| take(&mut news.disruption) || now >= *next_survey) {
            *next_survey = after(now, Self::SURVEY_AT_LEAST_EVERY);
            reply.send(ledger.empty_nodes(now));
        }
        if let Some(reply) = listeners.pools.take_if(|_| take(&mut ledger.term.news.pools)) {
            reply.send(ledger.pool_reports());
        }
        next_review.into_iter().chain(listeners.disruption.as_ref().map(|_| *next_survey)).min()
    }
}
