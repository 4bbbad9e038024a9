use std::collections::BTreeSet;
use std::sync::Arc;

use tenon_model::{Catalog, ClassRef, Symbol};
use tenon_planner::HostId;

use super::actor::Message;
use super::{
    Blocker, Case, ClaimOrder, Demand, EmptyNode, Grant, Observation, Outlook, PoolReport, Proposal, Refusal,
    Verification,
};
use crate::mailbox::Mailbox;

/// The ledger's address. The messages of one task are handled in the order that it sends them.
#[derive(Clone)]
pub(crate) struct LedgerHandle(pub Mailbox<Message>);

impl LedgerHandle {
    pub async fn observe(&self, observation: impl Into<Observation>) {
        self.0.send(Message::Observe(Box::new(observation.into()))).await;
    }

    pub async fn ping(&self) {
        self.0.ask(Message::Ping).await;
    }

    pub async fn begin_term(&self) {
        self.0.send(Message::BeginTerm).await;
    }

    pub async fn end_term(&self) {
        self.0.send(Message::EndTerm).await;
    }

    /// What a class can launch, with the generation of the class that it was built from.
    pub async fn offer_catalog(&self, class: ClassRef, offer: Option<(i64, Arc<Catalog>)>) {
        self.0.send(Message::OfferCatalog(class, offer)).await;
    }

    pub async fn claims_of_class(&self, class: ClassRef) -> Vec<Symbol> {
        self.0.ask(|reply| Message::ClaimsOfClass(class, reply)).await
    }

    pub async fn changed_pool_reports(&self) -> Vec<PoolReport> {
        self.0.ask(Message::AwaitPoolReports).await
    }

    pub async fn demand(&self) -> Demand {
        self.0.ask(Message::AwaitDemand).await
    }

    pub async fn outlook(&self) -> Option<Outlook> {
        self.0.ask(Message::Outlook).await
    }

    pub async fn propose(&self, proposal: Arc<Proposal>) -> Result<Vec<Arc<ClaimOrder>>, Refusal> {
        self.0.ask(|reply| Message::Propose(proposal, reply)).await
    }

    pub async fn changed_empty_nodes(&self) -> Vec<EmptyNode> {
        self.0.ask(Message::AwaitEmptyNodes).await
    }

    pub async fn request_removals(&self, claims: Vec<Symbol>, most: usize) -> Vec<Result<Grant, Blocker>> {
        self.0.ask(|reply| Message::RequestRemovals(claims, most, reply)).await
    }

    pub async fn commit(&self, grant: Grant, found: Verification) -> Result<(), Blocker> {
        self.0.ask(|reply| Message::Commit(grant, Box::new(found), reply)).await
    }

    pub async fn abort(&self, grant: Grant) {
        self.0.send(Message::Abort(grant)).await;
    }

    pub async fn changed_hosts(&self) -> BTreeSet<HostId> {
        self.0.ask(Message::AwaitChangedHosts).await
    }

    pub async fn case(&self, host: HostId) -> Option<Case> {
        self.0.ask(|reply| Message::Case(host, reply)).await
    }

    pub async fn cancel_order(&self, name: Symbol) {
        self.0.send(Message::CancelOrder(name)).await;
    }

    pub async fn end_command(&self, claim: Symbol, command: Symbol) {
        self.0.send(Message::EndCommand { claim, command }).await;
    }
}
