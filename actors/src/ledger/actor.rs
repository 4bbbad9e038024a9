//! The ledger's messages. It only ever answers: an actor that wants news asks, and is answered when there is some.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::NoticeKind;
use tenon_model::{Catalog, Claim, ClassRef, Pod, Symbol, Uid, Version, after};
use tenon_planner::{HostId, Plan};
use tracing::debug;

use super::nominations::Corrections;
use super::{
    Blocker, Bulletin, Case, Census, ClaimOrder, ClassVerdict, Demand, Doom, Exposure, Findings, Grant, Granted,
    Holding, Impact, Intent, Ledger, LedgerHandle, Observation, Outlook, PoolReport, Proposal, Refusal, Request,
    RoundOutcome, Search, Stake, Survey, Verdict,
};
use super::{Repair, Standing, StandingOrder, StatusPatch};
use crate::mailbox::Reply;
use crate::metrics::runtime::ActorMeter;
use crate::shell::{Machine, Unstarted};
use crate::{ActorName, Clock, Config};

pub(crate) enum Message {
    Observe(Box<Observation>),
    Ping(Reply<()>),
    BeginTerm(Version),
    AwaitDeposal(Reply<()>),
    EndTerm,
    OfferCatalog(ClassRef, Option<(i64, Arc<Catalog>)>),
    ClaimsOfClass(ClassRef, Reply<Vec<Symbol>>),
    AwaitPoolReports(Reply<Vec<PoolReport>>),

    Interrupt(Vec<(String, NoticeKind)>, Reply<Impact>),
    Inventory(Reply<Vec<Holding>>),
    Condemn(HostId, Uid, Doom, Reply<bool>),
    Repairs(Reply<Vec<Repair>>),
    Repair(BTreeMap<Symbol, Version>),
    OverfullPools(Reply<Vec<Symbol>>),
    Trim(BTreeMap<Symbol, Version>),
    Upkeep(Reply<Vec<StatusPatch>>),
    ReportClassDrift(Vec<ClassVerdict>),
    ShiftZones(BTreeSet<Symbol>, Reply<Vec<Exposure>>),

    AwaitDemand(Reply<Demand>),
    Outlook(Reply<Option<Outlook>>),
    Propose(Arc<Proposal>, Reply<Result<Vec<Arc<ClaimOrder>>, Refusal>>),
    StandingOrder(Standing, Reply<Option<StandingOrder>>),
    Fill(Standing, Box<Proposal>, Reply<Result<Vec<Arc<ClaimOrder>>, Refusal>>),

    AwaitSurvey(Reply<Survey>),
    Search(Reply<Option<Search>>),
    Request(Arc<Request>, Reply<Vec<Result<Granted, Blocker>>>),
    AwaitBulletins(Reply<Vec<Bulletin>>),
    Judge(Grant, Arc<Findings>, Option<Plan>, Reply<(Grant, Verdict)>),
    EndRound(Grant, RoundOutcome),

    AwaitChangedHosts(Reply<BTreeSet<HostId>>),
    Case(HostId, Reply<Option<Case>>),
    CancelOrder(Symbol),
    EndWrite(Symbol, Box<Intent>),
    AwaitsSiblings(BTreeSet<HostId>, Reply<bool>),
    AwaitsHints(Vec<HostId>, Reply<bool>),
    TakeHints(HostId, Reply<Option<(Symbol, Vec<Arc<Pod>>)>>),
    AwaitCorrections(Reply<Corrections>),

    Census(Reply<Option<Census>>),
    Stake(Vec<HostId>, Reply<Stake>),
    FailedStart(Box<Claim>),
    UnusualProtections(Reply<Vec<Arc<Pod>>>),
}

#[derive(Default)]
struct Listeners {
    lifecycle: Option<Reply<BTreeSet<HostId>>>,
    corrections: Option<Reply<Corrections>>,
    provisioner: Option<Reply<Demand>>,
    survey: Option<Reply<Survey>>,
    bulletins: Option<Reply<Vec<Bulletin>>>,
    deposal: Option<Reply<()>>,
    pools: Option<Reply<Vec<PoolReport>>>,
}

pub(crate) struct LedgerActor {
    ledger: Ledger,
    listeners: Listeners,
    next_survey: Timestamp,
    review_began: Option<Timestamp>,
    rested_at: Timestamp,
    next_review: Option<Timestamp>,
}

impl LedgerActor {
    /// Time alone ends a protection, gives up a stuck pod, and opens or closes a budget's window.
    const LOOK_AT_LEAST_EVERY: Duration = Duration::from_secs(15);
    /// A review reads every open command, and a busy cluster changes thousands of times a second.
    const REVIEW_PAUSE: Duration = Duration::from_millis(20);
    const LONGEST_REVIEW: Duration = Duration::from_millis(250);

    pub fn new(ledger: Ledger) -> Self {
        let long_ago = Timestamp::MIN;
        Self {
            ledger,
            listeners: Listeners::default(),
            next_survey: long_ago,
            review_began: None,
            rested_at: long_ago,
            next_review: None,
        }
    }

    fn review_commands(&mut self, now: Timestamp) -> Option<Timestamp> {
        // A machine reads no clock, so how long a review took shows only at the next poll.
        if let Some(began) = self.review_began.take() {
            let at_most = now.duration_since(began).unsigned_abs();
            self.rested_at = after(
                now,
                if at_most < Self::LONGEST_REVIEW { at_most.max(Self::REVIEW_PAUSE) } else { Self::REVIEW_PAUSE },
            );
        }
        if take(&mut self.ledger.term.news.commands) && self.ledger.term.commands.any_is_open() {
            self.next_review = Some(self.next_review.map_or(self.rested_at, |planned| planned.min(self.rested_at)));
        }
        if self.next_review.is_some_and(|time| time <= now) {
            let wake = self.ledger.review_commands(now);
            let routine = self.ledger.term.commands.any_is_open().then(|| after(now, Self::LOOK_AT_LEAST_EVERY));
            (self.review_began, self.next_review) = (Some(now), wake.into_iter().chain(routine).min());
        }
        self.next_review
    }
}

impl Ledger {
    /// This ledger as an actor on its own, which runs while the future is polled.
    pub fn serve(self, config: &Config, clock: Clock) -> (LedgerHandle, impl Future<Output = ()> + use<>) {
        let actor = Unstarted::new(ActorMeter::new(&self.metrics, ActorName::Ledger, config), clock);
        (LedgerHandle::new(actor.mailbox()), actor.run(LedgerActor::new(self), async |never| match never {}))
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
            Message::BeginTerm(lease) => ledger.begin_term(lease, now),
            Message::AwaitDeposal(reply) => listeners.deposal = Some(reply),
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
            Message::Repairs(reply) => reply.send(ledger.repairs(now)),
            Message::Repair(verified) => ledger.repair(&verified, now),
            Message::OverfullPools(reply) => reply.send(ledger.overfull_pools(now)),
            Message::Trim(verified) => ledger.trim_verified(&verified, now),
            Message::Upkeep(reply) => reply.send(ledger.upkeep(now)),
            Message::ReportClassDrift(verdicts) => ledger.report_class_drift(verdicts),
            Message::ShiftZones(zone_ids, reply) => reply.send(ledger.shift_zones(zone_ids)),
            Message::AwaitDemand(reply) => listeners.provisioner = Some(reply),
            Message::Outlook(reply) => reply.send(ledger.outlook(now)),
            Message::Propose(proposal, reply) => {
                let orders = ledger.propose(&proposal, now);
                orders.iter().for_each(|_| ledger.meter_plan(&proposal.plan, now));
                reply.send(orders);
            }
            Message::StandingOrder(kind, reply) => reply.send(ledger.standing_order(kind, now)),
            Message::Fill(kind, proposal, reply) => reply.send(ledger.fill(kind, &proposal, now)),
            Message::AwaitSurvey(reply) => listeners.survey = Some(reply),
            Message::Search(reply) => reply.send(ledger.search(None, now)),
            Message::Request(request, reply) => reply.send(ledger.request(&request, now)),
            Message::AwaitBulletins(reply) => listeners.bulletins = Some(reply),
            Message::Judge(grant, found, rehearsed, reply) => {
                let verdict = ledger.judge(&grant, &found, rehearsed.as_ref(), now);
                reply.send((grant, verdict));
            }
            Message::EndRound(grant, outcome) => {
                debug!(?outcome, "ended a round");
                ledger.end_round(grant, outcome, now);
            }
            Message::AwaitChangedHosts(reply) => listeners.lifecycle = Some(reply),
            Message::Case(host, reply) => reply.send(ledger.case(&host)),
            Message::CancelOrder(name) => ledger.cancel_reservation(&name),
            Message::EndWrite(claim, written) => ledger.end_write(&claim, &written, now),
            Message::AwaitsSiblings(group, reply) => reply.send(ledger.awaits_siblings(&group)),
            Message::AwaitsHints(group, reply) => reply.send(ledger.awaits_hints(&group)),
            Message::TakeHints(host, reply) => reply.send(ledger.take_hints(&host)),
            Message::AwaitCorrections(reply) => listeners.corrections = Some(reply),
            Message::Census(reply) => reply.send(ledger.census(now)),
            Message::Stake(hosts, reply) => reply.send(ledger.stake(&hosts)),
            Message::FailedStart(claim) => ledger.note_failed_start(&claim),
            Message::UnusualProtections(reply) => reply.send(ledger.pods_with_unusual_protection()),
        }
    }

    fn poll(&mut self, now: Timestamp, _: &mut Vec<Infallible>) -> Option<Timestamp> {
        if self.ledger.term.is_deposed {
            self.listeners.deposal.take().into_iter().for_each(|reply| reply.send(()));
            return None;
        }
        self.ledger.volumes.end_selections(now);
        let reviews = [self.review_commands(now), self.ledger.review_nominations(now)];
        let Self { ledger, listeners, next_survey, .. } = self;
        let news = &mut ledger.term.news;
        if let Some(reply) = listeners.lifecycle.take_if(|_| !news.lifecycle.is_empty()) {
            reply.send(take(&mut news.lifecycle));
        }
        if let Some(reply) = listeners.provisioner.take_if(|_| news.provisioner != Demand::default()) {
            reply.send(take(&mut news.provisioner));
        }
        if let Some(reply) = listeners.survey.take_if(|_| take(&mut news.disruption) || now >= *next_survey) {
            let survey = ledger.survey(now);
            *next_survey = after(now, Self::LOOK_AT_LEAST_EVERY).min(survey.good_until.unwrap_or(Timestamp::MAX));
            reply.send(survey);
        }
        if let Some(reply) = listeners.bulletins.take_if(|_| ledger.has_bulletins()) {
            reply.send(ledger.take_bulletins());
        }
        if let Some(reply) = listeners.corrections.take_if(|_| ledger.has_corrections()) {
            reply.send(ledger.take_corrections());
        }
        if let Some(reply) = listeners.pools.take_if(|_| take(&mut ledger.term.news.pools)) {
            reply.send(ledger.pool_reports());
        }
        reviews.into_iter().flatten().chain(listeners.survey.as_ref().map(|_| *next_survey)).min()
    }
}
