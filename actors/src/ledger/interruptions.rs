//! Instances that EC2 is about to take.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenon_ec2::NoticeKind;
use tenon_ec2::wire::instance_id;
use tenon_model::{Claim, Node, Symbol};
use tenon_planner::HostId;

use super::{Cause, Doom, Ledger};

/// An instance that a notice names, and that is Tenon's.
#[derive(Debug)]
pub struct Affected {
    pub instance: String,
    pub kind: NoticeKind,
    /// The notice's effect is durable once this is deleting.
    pub claim: Arc<Claim>,
    pub node: Option<Arc<Node>>,
    /// It was not leaving before.
    pub is_news: bool,
}

#[derive(Debug, Default)]
pub struct Impact {
    pub affected: Vec<Affected>,
    /// Claims whose launch has no stored outcome. An instance that is not known yet may be one of theirs.
    pub launching: BTreeSet<Symbol>,
}

impl Ledger {
    /// From here on the pods of these instances need room, and the lifecycle deletes their claims. A repeat changes
    /// nothing.
    pub fn interrupt(&mut self, notices: &[(String, NoticeKind)]) -> Impact {
        let named: BTreeSet<_> = notices.iter().map(|(instance, _)| instance.as_str()).collect();
        let mut impact = Impact::default();
        let mut matched = Vec::new();
        for claim in self.claims.values() {
            match claim.provider_id.as_deref().and_then(instance_id) {
                Some(id) if named.contains(id) => matched.push((id.to_owned(), claim.clone())),
                None if claim.launch_record.is_some() => drop(impact.launching.insert(claim.meta.name.clone())),
                _ => {}
            }
        }
        for (id, claim) in matched {
            let host = HostId::Claim(claim.meta.name.clone());
            let node = self.member(&host).and_then(|member| member.node.cloned());
            for (instance, kind) in notices.iter().filter(|(instance, _)| *instance == id).cloned() {
                let is_advice = kind == NoticeKind::RebalanceAdvice;
                let doom = Doom { cause: Cause::interrupted(kind), at_once: false };
                let is_news = (is_advice || self.condemn(&host, &claim.meta.uid, doom)) && !claim.meta.is_deleting();
                impact.affected.push(Affected { instance, kind, claim: claim.clone(), node: node.clone(), is_news });
            }
        }
        impact
    }
}
