//! Says why a class has pods with no place, in terms of what a user can change.

use tenon_model::{Catalog, OfferingSet, Requirements, Resources, Symbol, ValueSet, keys};

use crate::assign::Outlook;
use crate::classes::Class;
use crate::feasibility::{Shelf, Template};
use crate::node_labels::Label;
use crate::problem::Problem;
use crate::progress::Progress;
use crate::topology::{Check, Rule};

/// The tests that a template must pass, in order. A pool's reason is that of its template which gets furthest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Daemons,
    Size,
    Capacity,
    Topology,
    Limit,
    Company,
}

pub fn explain(problem: &Problem, progress: &Progress, index: usize, outlook: &Outlook) -> String {
    let class = &problem.classes[index];
    let shuns_pools = |term: &Requirements| term.get(keys::NODE_POOL) == Some(&ValueSet::absent());
    if let Some(unsupported) = class.needs.unsupported {
        return format!("no node is launched for this pod: {unsupported}");
    } else if let Some(reason) = class.no_launch {
        return reason.to_owned();
    } else if class.terms.iter().all(shuns_pools) {
        return format!("the pod requires a node without the label {}, and no such node can take it", keys::NODE_POOL);
    } else if problem.shelves.is_empty() {
        return "no existing node can take the pod, and no NodePool is ready".to_owned();
    }
    let inquiry = Inquiry { problem, progress, index, class, outlook };
    let of_pool =
        |(pool, shelf): (usize, &Shelf)| format!("NodePool {:?}: {}", shelf.pool.meta.name, inquiry.pool(pool));
    problem.shelves.iter().enumerate().map(of_pool).collect::<Vec<_>>().join("; ")
}

struct Inquiry<'a> {
    problem: &'a Problem<'a>,
    progress: &'a Progress<'a>,
    index: usize,
    class: &'a Class<'a>,
    outlook: &'a Outlook,
}

impl Inquiry<'_> {
    fn pool(&self, pool: usize) -> String {
        let shelf = &self.problem.shelves[pool];
        if let Some(taint) = self.class.needs.repelled_by(&shelf.pool.taints) {
            return format!("the pod does not tolerate its taint {taint}");
        }
        if shelf.permitted.is_clear() {
            return "its requirements match no instance type that its node class can launch".to_owned();
        }
        let templates = || self.problem.templates.iter().filter(|template| template.pool == pool);
        match templates().filter_map(|template| self.template(template)).max() {
            Some((_, reason)) => reason,
            None => {
                let mut reasons: Vec<_> =
                    self.class.terms.iter().map(|term| unmet(term, shelf, templates().next())).collect();
                reasons.dedup();
                reasons.join(", or else ")
            }
        }
    }

    /// `None` if its labels do not suit the pod.
    fn template(&self, template: &Template) -> Option<(Stage, String)> {
        let (shelf, requests) = (template.shelf, &self.class.needs.requests);
        let labelled = Some(template.meeting_any(&self.class.terms)).filter(|set| !set.is_clear())?;
        let suited = template.suiting(self.class);
        if suited.is_clear() {
            let reason = match self.class.rivals.iter().find(|rival| !template.daemons[**rival].is_disjoint(&labelled))
            {
                Some(rival) => {
                    let daemon = &self.problem.snapshot.daemon_sets[*rival];
                    let path = format!("{}/{}", daemon.needs.namespace, daemon.name);
                    format!(
                        "its nodes run DaemonSet {path}, which a host port or anti-affinity keeps apart from the pod"
                    )
                }
                None => "its instance types are too small for their DaemonSet pods".to_owned(),
            };
            return Some((Stage::Daemons, reason));
        }
        let holding = template.holding(&suited, requests);
        if holding.is_clear() {
            return Some((Stage::Size, too_large(requests, template, &suited)));
        }

        let ties = &self.problem.ties[self.index];
        let gate = self.progress.census.gate(ties, &self.outlook.reach);
        let (mut admitted, mut objection) = (shelf.nothing(), None);
        for (position, set) in template.by_position(ties, holding) {
            match gate.objection(&position) {
                Some(check) => objection = objection.or(Some(check)),
                None => admitted.union_with(&set),
            }
        }
        if let Some(check) = objection.filter(|_| admitted.is_clear()) {
            return Some((Stage::Topology, broken(check)));
        }
        let within = if objection.is_some() { " in the domains that its topology rules allow" } else { "" };
        admitted.intersect_with(&shelf.available);
        if admitted.is_clear() {
            return Some((
                Stage::Capacity,
                format!("EC2 is out of capacity for every offering that suits the pod{within}"),
            ));
        }
        let usage = &self.progress.usage[template.pool];
        if admitted.is_disjoint(&usage.launchable()) {
            let smallest = admitted.ones().map(|offering| shelf.charge(offering)).min()?;
            return Some((Stage::Limit, usage.describe_excess(smallest)?));
        }
        let reason = if ties.checks.iter().any(|check| check.rule == Rule::Affinity && check.probe.slot.is_none()) {
            "its pod affinity needs it on a node with certain pods, and no such node can take it"
        } else {
            "its topology rules cannot be met together with those of other pending pods"
        };
        Some((Stage::Company, reason.to_owned()))
    }
}

/// The first requirement of a term that a pool cannot meet together with those before it.
fn unmet(term: &Requirements, shelf: &Shelf, template: Option<&Template>) -> String {
    let mut left = shelf.permitted.clone();
    for (key, wanted) in term.iter() {
        if wanted.is_empty() {
            return format!("the pod's node selectors and volumes match no node, whatever its {key}");
        }
        let offered = if Catalog::decides(key) {
            let offered = values_among(shelf, key, &left);
            left.intersect_with(&shelf.with_label(key, wanted));
            left.is_clear().then_some(offered)
        } else if let Some(allowed) = shelf.requirements.get(key) {
            allowed.intersection(wanted).is_empty().then(|| allowed.clone())
        } else {
            let labels = template.map(Template::node_labels).filter(|labels| !labels.guarantees(key, wanted));
            labels.map(|labels| match labels.get(key) {
                Label::Is(value) => ValueSet::one_of([value.clone()]),
                Label::Absent | Label::Open(_) => ValueSet::absent(),
            })
        };
        match offered {
            Some(offered) if offered == ValueSet::absent() => {
                return format!("the pod needs {key} {wanted}, and the pool's nodes do not have that label");
            }
            Some(offered) => return format!("the pod needs {key} {wanted}, and the pool offers {offered}"),
            None => {}
        }
    }
    "its custom labels cannot have values that suit both the pool and the pod".to_owned()
}

fn values_among(shelf: &Shelf, key: &Symbol, among: &OfferingSet) -> ValueSet {
    let by_value = shelf.by_value(key);
    let values: Vec<_> =
        by_value.iter().filter(|(_, set)| !set.is_disjoint(among)).filter_map(|(v, _)| v.clone()).collect();
    if values.is_empty() { ValueSet::absent() } else { ValueSet::one_of(values) }
}

fn too_large(requests: &Resources, template: &Template, suited: &OfferingSet) -> String {
    let mut most = Resources::default();
    suited.ones().for_each(|offering| most.raise_to(template.room(offering)));
    match requests.iter().find(|(name, wanted)| *wanted > most.get(name)) {
        Some((name, wanted)) if name.starts_with(keys::VOLUME_SLOTS_PREFIX) => {
            let (driver, most) = (name.trim_start_matches(keys::VOLUME_SLOTS_PREFIX), most.get(name));
            format!("the pod needs {wanted} volumes of {driver}, and the highest volume limit of its nodes is {most}")
        }
        Some((name, wanted)) => {
            let [wanted, most] = [wanted, most.get(name)].map(|amount| Resources::format_amount(name, amount));
            format!(
                "the pod needs {name}={wanted}, and the most that a node has free beside its DaemonSet pods is {most}"
            )
        }
        None => format!("no instance type has all of {requests} free beside its DaemonSet pods"),
    }
}

fn broken(check: &Check) -> String {
    let key = &check.key;
    match check.rule {
        Rule::Spread { max_skew, min_domains } => {
            let domains = if min_domains > 1 { format!(", minDomains {min_domains}") } else { String::new() };
            format!("it has no {key} that the pod's topology spread (maxSkew {max_skew}{domains}) allows")
        }
        Rule::Affinity => format!("it has no {key} with the pods that the pod's affinity needs"),
        Rule::AntiAffinity => format!("it has no {key} without the pods that the pod's anti-affinity avoids"),
        Rule::OthersAntiAffinity => format!("it has no {key} without a pod whose anti-affinity keeps this one away"),
    }
}
