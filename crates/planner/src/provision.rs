//! The steps of a plan, in order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::assign::{Outlook, assign};
use crate::claim::claims;
use crate::newcomers::keep_out;
use crate::packing::{Care, pack};
use crate::problem::{Groundwork, Problem};
use crate::progress::Progress;
use crate::reasons::explain;
use crate::recovery::recover;
use crate::{Diagnosis, Placement, Plan, PodRef, Snapshot, Unplaced};

/// How often one round may lower its sights before it keeps what it has.
const MOST_ATTEMPTS: usize = 8;

/// Finds room for a snapshot's pending pods: on its hosts first, and then on new nodes. Equal snapshots give equal
/// plans.
pub fn provision(snapshot: &Snapshot) -> Plan {
    if snapshot.pending.is_empty() {
        return Plan::default();
    }
    let plan = plan(snapshot);
    recover(snapshot, &plan).unwrap_or(plan)
}

pub fn plan(snapshot: &Snapshot) -> Plan {
    diagnosed_plan(snapshot).0
}

/// Also what is behind each reason in the plan, by its text.
pub fn diagnosed_plan(snapshot: &Snapshot) -> (Plan, BTreeMap<String, Diagnosis>) {
    let groundwork = Groundwork::new(snapshot);
    let problem = groundwork.problem();
    let mut brought = BTreeSet::new();
    let (progress, outlooks) = loop {
        let mut progress = Progress::new(&problem);
        brought.iter().for_each(|(axis, domain)| progress.census.add_domain(*axis, domain));
        let mut outlooks = settle(&problem, &mut progress, Care::THOROUGH);
        while progress.relax() {
            outlooks = settle(&problem, &mut progress, Care::THOROUGH);
        }
        let more = keep_out(&problem, &mut progress);
        if more.is_subset(&brought) || snapshot.effort.is_spent() {
            break (progress, outlooks);
        }
        brought.extend(more);
    };

    let (mut plan, diagnoses) = write_up(&problem, &progress, &outlooks);
    for (host, pods) in &groundwork.promised {
        let pods = pods.iter().map(|pod| PodRef::from(*pod));
        match plan.placements.iter_mut().find(|placement| placement.host == **host) {
            Some(placement) => placement.pods.extend(pods),
            None => plan.placements.push(Placement { host: (*host).clone(), pods: pods.collect() }),
        }
    }
    (plan, diagnoses)
}

/// Places as many of the waiting pods as it can, and returns what could be launched for the others.
pub fn settle<'a>(problem: &'a Problem<'a>, progress: &mut Progress<'a>, care: Care) -> Vec<Outlook> {
    loop {
        let (waiting, outlooks) = (progress.pods_waiting(), outlooks(problem, progress));
        progress.top_up(&outlooks);
        if progress.pods_waiting() > 0 {
            place(problem, progress, &outlooks, care);
        }
        if progress.pods_waiting() == waiting {
            enlarge(progress, &outlooks);
        }
        if progress.pods_waiting() == waiting && problem.shelves.iter().any(|shelf| !shelf.pool.min_values.is_empty()) {
            progress.launch_singly(&outlooks);
        }
        if progress.pods_waiting() == waiting {
            return outlooks;
        }
    }
}

fn outlooks(problem: &Problem, progress: &Progress) -> Vec<Outlook> {
    let launchable = progress.usage.all_launchable();
    let of_class = |(class, waiting): (usize, &u32)| match waiting {
        0 => Outlook::default(),
        _ => Outlook::new(problem, &progress.drafts, class, &launchable),
    };
    progress.waiting.iter().enumerate().map(of_class).collect()
}

fn place<'a>(problem: &'a Problem<'a>, progress: &mut Progress<'a>, outlooks: &[Outlook], care: Care) {
    let mut quotas = progress.waiting.clone();
    for attempt in 1..=MOST_ATTEMPTS {
        let assignment = assign(problem, progress, outlooks, &quotas);
        let proposals = pack(problem, &assignment.lots, &progress.usage, care);

        // A limit that runs out leaves a spread lopsided. Asking for only as many pods as got nodes shares it evenly.
        let (mut assigned, mut packed) = (vec![0; quotas.len()], vec![0; quotas.len()]);
        assignment.lots.iter().for_each(|lot| assigned[lot.class] += lot.pods);
        proposals
            .iter()
            .flat_map(|node| &node.pods)
            .for_each(|(lot, pods)| packed[assignment.lots[*lot].class] += pods);
        let is_short = |class: &usize| packed[*class] < assigned[*class] && !problem.ties[*class].axes.is_empty();
        let short: Vec<usize> = (0..quotas.len()).filter(is_short).collect();
        if short.is_empty() || attempt == MOST_ATTEMPTS {
            return progress.commit(&assignment, &proposals, outlooks);
        }
        short.into_iter().for_each(|class| quotas[class] = packed[class]);
    }
}

/// Goes round the nodes again and again, because a spread lets each take only a few pods at a time.
fn enlarge(progress: &mut Progress, outlooks: &[Outlook]) {
    let mut waiting = u64::MAX;
    while (1..waiting).contains(&progress.pods_waiting()) {
        waiting = progress.pods_waiting();
        (0..progress.drafts.len()).for_each(|draft| progress.enlarge(draft, outlooks));
    }
}

fn write_up(problem: &Problem, progress: &Progress, outlooks: &[Outlook]) -> (Plan, BTreeMap<String, Diagnosis>) {
    let mut unnamed: HashMap<_, _> = problem.classes.iter().map(|class| (class.kind, class.pods.iter())).collect();
    let mut name = |counts: &BTreeMap<usize, u32>| {
        let mut named = Vec::new();
        for (class, count) in counts {
            let pods = unnamed.get_mut(&problem.classes[*class].kind).into_iter().flatten();
            named.extend(pods.take(*count as usize).map(|pod| PodRef::from(*pod)));
        }
        named
    };
    let claims = claims(problem, &progress.drafts, progress.usage.clone(), None);
    let mut plan = Plan { claims, ..Plan::default() };
    for (berth, counts) in &progress.on_berths {
        plan.placements.push(Placement { host: problem.berths[*berth].host.id.clone(), pods: name(counts) });
    }
    for (claim, draft) in plan.claims.iter_mut().zip(&progress.drafts) {
        claim.pods = name(&draft.pods);
    }
    let (mut by_reason, mut diagnoses) = (BTreeMap::<String, Vec<PodRef>>::new(), BTreeMap::new());
    for (class, pods) in progress.waiting.iter().enumerate().filter(|(_, pods)| **pods > 0) {
        let diagnosis = explain(problem, progress, class, &outlooks[class]);
        let reason = diagnosis.to_string();
        by_reason.entry(reason.clone()).or_default().extend(name(&[(class, *pods)].into()));
        diagnoses.insert(reason, diagnosis);
    }
    plan.unplaced = by_reason.into_iter().map(|(reason, pods)| Unplaced { pods, reason }).collect();
    (plan, diagnoses)
}
