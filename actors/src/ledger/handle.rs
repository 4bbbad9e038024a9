use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tenon_ec2::NoticeKind;
use tenon_model::{Catalog, Claim, ClassRef, Pod, Symbol, Uid, Version};
use tenon_planner::{HostId, Plan};

use super::actor::Message;
use super::nominations::Corrections;
use super::{
    Blocker, Bulletin, Case, Census, ClaimOrder, ClassVerdict, Demand, Doom, Exposure, Findings, Grant, Granted,
    Holding, Impact, Intent, Observation, Outlook, PoolReport, Proposal, Refusal, Request, RoundOutcome, Search, Stake,
    Survey, Verdict,
};
use super::{Repair, Standing, StandingOrder, StatusPatch};
use crate::guard::guard;
use crate::mailbox::Mailbox;

/// The ledger's address. The messages of one task are handled in the order that it sends them.
#[derive(Clone)]
pub struct LedgerHandle {
    mailbox: Mailbox<Message>,
    priority: Mailbox<Message>,
}

impl LedgerHandle {
    pub(crate) fn new(mailbox: Mailbox<Message>) -> Self {
        Self { priority: if guard("notices-first") { mailbox.with_priority() } else { mailbox.clone() }, mailbox }
    }

    pub async fn interrupt(&self, notices: Vec<(String, NoticeKind)>) -> Impact {
        self.priority.ask(|reply| Message::Interrupt(notices, reply)).await
    }

    pub(crate) async fn inventory(&self) -> Vec<Holding> {
        self.mailbox.ask(Message::Inventory).await
    }

    pub(crate) async fn condemn(&self, host: HostId, uid: Uid, doom: Doom) -> bool {
        self.mailbox.ask(|reply| Message::Condemn(host, uid, doom, reply)).await
    }

    pub(crate) async fn repairs(&self) -> Vec<Repair> {
        self.mailbox.ask(Message::Repairs).await
    }

    pub(crate) async fn repair(&self, verified: BTreeMap<Symbol, Version>) {
        self.mailbox.send(Message::Repair(verified)).await;
    }

    pub(crate) async fn overfull_pools(&self) -> Vec<Symbol> {
        self.mailbox.ask(Message::OverfullPools).await
    }

    pub(crate) async fn trim(&self, verified: BTreeMap<Symbol, Version>) {
        self.mailbox.send(Message::Trim(verified)).await;
    }

    pub(crate) async fn upkeep(&self) -> Vec<StatusPatch> {
        self.mailbox.ask(Message::Upkeep).await
    }

    pub(crate) async fn standing_order(&self, kind: Standing) -> Option<StandingOrder> {
        self.mailbox.ask(|reply| Message::StandingOrder(kind, reply)).await
    }

    pub(crate) async fn fill(&self, kind: Standing, proposal: Proposal) -> Result<Vec<Arc<ClaimOrder>>, Refusal> {
        self.mailbox.ask(|reply| Message::Fill(kind, Box::new(proposal), reply)).await
    }

    pub(crate) async fn report_class_drift(&self, verdicts: Vec<ClassVerdict>) {
        self.mailbox.send(Message::ReportClassDrift(verdicts)).await;
    }

    pub(crate) async fn shift_zones(&self, zone_ids: BTreeSet<Symbol>) -> Vec<Exposure> {
        self.mailbox.ask(|reply| Message::ShiftZones(zone_ids, reply)).await
    }

    pub async fn observe(&self, observation: impl Into<Observation>) {
        self.mailbox.send(Message::Observe(Box::new(observation.into()))).await;
    }

    pub(crate) async fn ping(&self) {
        self.mailbox.ask(Message::Ping).await;
    }

    /// Waits until it has begun, or a notice could overtake this and be forgotten with the old term.
    pub(crate) async fn begin_term(&self, lease: Version) {
        self.mailbox.send(Message::BeginTerm(lease)).await;
        self.ping().await;
    }

    /// Returns when a Node shows that there is a later leader.
    pub(crate) async fn deposal(&self) {
        self.mailbox.ask(Message::AwaitDeposal).await;
    }

    pub(crate) async fn end_term(&self) {
        self.mailbox.send(Message::EndTerm).await;
    }

    /// What a class can launch, with the generation of the class that it was built from.
    pub(crate) async fn offer_catalog(&self, class: ClassRef, offer: Option<(i64, Arc<Catalog>)>) {
        self.mailbox.send(Message::OfferCatalog(class, offer)).await;
    }

    pub(crate) async fn claims_of_class(&self, class: ClassRef) -> Vec<Symbol> {
        self.mailbox.ask(|reply| Message::ClaimsOfClass(class, reply)).await
    }

    pub(crate) async fn changed_pool_reports(&self) -> Vec<PoolReport> {
        self.mailbox.ask(Message::AwaitPoolReports).await
    }

    pub(crate) async fn demand(&self) -> Demand {
        self.mailbox.ask(Message::AwaitDemand).await
    }

    pub(crate) async fn outlook(&self) -> Option<Outlook> {
        self.mailbox.ask(Message::Outlook).await
    }

    pub(crate) async fn propose(&self, proposal: Arc<Proposal>) -> Result<Vec<Arc<ClaimOrder>>, Refusal> {
        self.mailbox.ask(|reply| Message::Propose(proposal, reply)).await
    }

    pub(crate) async fn changed_survey(&self) -> Survey {
        self.mailbox.ask(Message::AwaitSurvey).await
    }

    pub(crate) async fn search(&self) -> Option<Search> {
        self.mailbox.ask(Message::Search).await
    }

    pub(crate) async fn request(&self, request: Arc<Request>) -> Vec<Result<Granted, Blocker>> {
        self.mailbox.ask(|reply| Message::Request(request, reply)).await
    }

    pub(crate) async fn bulletins(&self) -> Vec<Bulletin> {
        self.mailbox.ask(Message::AwaitBulletins).await
    }

    pub(crate) async fn judge(&self, grant: Grant, found: Arc<Findings>, rehearsed: Option<Plan>) -> (Grant, Verdict) {
        self.mailbox.ask(|reply| Message::Judge(grant, found, rehearsed, reply)).await
    }

    pub(crate) async fn end_round(&self, grant: Grant, outcome: RoundOutcome) {
        self.mailbox.send(Message::EndRound(grant, outcome)).await;
    }

    pub async fn changed_hosts(&self) -> BTreeSet<HostId> {
        self.mailbox.ask(Message::AwaitChangedHosts).await
    }

    pub async fn case(&self, host: HostId) -> Option<Case> {
        self.mailbox.ask(|reply| Message::Case(host, reply)).await
    }

    pub(crate) async fn awaits_siblings(&self, group: BTreeSet<HostId>) -> bool {
        self.mailbox.ask(|reply| Message::AwaitsSiblings(group, reply)).await
    }

    pub(crate) async fn awaits_hints(&self, group: Vec<HostId>) -> bool {
        self.mailbox.ask(|reply| Message::AwaitsHints(group, reply)).await
    }

    pub(crate) async fn take_hints(&self, host: HostId) -> Option<(Symbol, Vec<Arc<Pod>>)> {
        self.mailbox.ask(|reply| Message::TakeHints(host, reply)).await
    }

    pub(crate) async fn hint_corrections(&self) -> Corrections {
        self.mailbox.ask(Message::AwaitCorrections).await
    }

    pub(crate) async fn census(&self) -> Option<Census> {
        self.mailbox.ask(Message::Census).await
    }

    pub(crate) async fn stake(&self, hosts: Vec<HostId>) -> Stake {
        self.mailbox.ask(|reply| Message::Stake(hosts, reply)).await
    }

    pub(crate) async fn note_failed_start(&self, claim: Claim) {
        self.mailbox.send(Message::FailedStart(Box::new(claim))).await;
    }

    pub(crate) async fn pods_with_unusual_protection(&self) -> Vec<Arc<Pod>> {
        self.mailbox.ask(Message::UnusualProtections).await
    }

    pub(crate) async fn cancel_order(&self, name: Symbol) {
        self.mailbox.send(Message::CancelOrder(name)).await;
    }

    pub(crate) async fn end_write(&self, claim: Symbol, written: Intent) {
        self.mailbox.send(Message::EndWrite(claim, Box::new(written))).await;
    }
}
