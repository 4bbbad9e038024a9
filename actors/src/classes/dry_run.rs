//! Tries a class's launch permissions in advance. Only a denial counts against a class, and only a class that has never
//! been judged waits for the answer.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::{Invalid, ResolvedClass, TEMPLATE_NOT_FOUND, Trial, failure_reason};
use tenon_model::condition_types::VALIDATION_SUCCEEDED;
use tenon_model::{Truth, after};

use super::lookup::Lookup;
use super::object::{ClassObject, class_ref};
use super::verdict::Verdict;
use crate::launcher::Templates;
use crate::ports::{CloudError, CloudFailure, Json, Kind, ListQuery};
use crate::services::Services;
use crate::watch::list_each;

/// How long a new class's first launch waits at most.
const PATIENCE: Duration = Duration::from_secs(2);
const PASSED_FOR: Duration = Duration::from_secs(30 * 60);
/// Someone is probably mending the policy.
const DENIED_FOR: Duration = Duration::from_secs(60);

/// Each call, with the reason that its denial gives the `ValidationSucceeded` condition.
type Check = (&'static str, &'static str);
const TEMPLATE: Check = ("CreateLaunchTemplate", "CreateLaunchTemplateAuthCheckFailed");
const FLEET: Check = ("CreateFleet", "CreateFleetAuthCheckFailed");
const INSTANCE: Check = ("RunInstances", "RunInstancesAuthCheckFailed");

/// `None` if all is allowed.
pub(super) type Denial = Option<Invalid>;

pub(super) struct DryRuns {
    pub lookup: Lookup<Denial>,
    /// What to try: the class, while all else about it is in order.
    subject: Option<Arc<ResolvedClass>>,
    waits_until: Option<Timestamp>,
    has_waited: bool,
}

/// All that a policy can tell a class's launches by.
fn is_same_launch(a: &ResolvedClass, b: &ResolvedClass) -> bool {
    let subnets = |class: &ResolvedClass| class.subnets.iter().map(|one| one.id.clone()).collect::<BTreeSet<_>>();
    (&a.hash, &a.instance_profile, &a.security_group_ids, &a.images, &a.placement_group)
        == (&b.hash, &b.instance_profile, &b.security_group_ids, &b.images, &b.placement_group)
        && subnets(a) == subnets(b)
}

impl DryRuns {
    /// The stored verdict stands until this term has its own.
    pub fn new(class: &ClassObject) -> Self {
        let stored = class.status.conditions.get(VALIDATION_SUCCEEDED).and_then(|condition| {
            let denied = [TEMPLATE, FLEET, INSTANCE].into_iter().find(|(_, reason)| condition.reason == *reason);
            let denial = denied.map(|(_, reason)| Invalid { reason, message: condition.message.clone() });
            (condition.status == Truth::True || denial.is_some()).then_some(denial)
        });
        Self { lookup: Lookup::inheriting(stored), subject: None, waits_until: None, has_waited: false }
    }

    /// `class` is `None` while anything else is amiss.
    pub fn review(&mut self, class: Option<Arc<ResolvedClass>>, now: Timestamp) -> Verdict {
        let earlier = std::mem::replace(&mut self.subject, class);
        let Some(class) = &self.subject else { return Verdict::GOOD };
        if earlier.is_none_or(|earlier| !is_same_launch(&earlier, class)) {
            self.lookup.ask_again();
        }
        match (&self.lookup.value, &self.lookup.error) {
            (Some(Some(denial)), _) => denial.clone().into(),
            (_, Some(error)) => Verdict::Good { note: format!("cannot try a launch: {error}") },
            (None, None) if !self.has_waited => {
                self.waits_until.get_or_insert(after(now, PATIENCE));
                Verdict::Waiting
            }
            (_, None) => Verdict::GOOD,
        }
    }

    /// Whether the class has just stopped waiting for an answer.
    pub fn loses_patience(&mut self, now: Timestamp) -> bool {
        let is_over = self.waits_until.take_if(|end| *end <= now).is_some();
        self.has_waited |= is_over;
        is_over
    }

    pub fn waits_until(&self) -> Option<Timestamp> {
        self.waits_until
    }

    pub fn start(&mut self, now: Timestamp, deadline: &mut Option<Timestamp>) -> Option<Arc<ResolvedClass>> {
        self.subject.clone().filter(|_| self.lookup.schedule.start(now, deadline))
    }

    pub fn finish(&mut self, result: Result<Denial, CloudError>, now: Timestamp) {
        let good_for = if matches!(result, Ok(None)) { PASSED_FOR } else { DENIED_FOR };
        self.lookup.finish(result, good_for, now);
    }
}

/// A policy may allow one pool's types and not another's, and one pool that can launch must not be stopped. So the
/// class is denied only if every pool is.
pub(super) async fn run(
    services: &Services,
    templates: &Templates,
    object: &ClassObject,
    class: &ResolvedClass,
) -> Result<Denial, CloudError> {
    let (name, mut pools) = (class_ref(object.meta.name.clone()), Vec::new());
    let take = |json: &Json| {
        // Every class lists every pool, so it reads only those that may be its own.
        if json.get().contains(name.name.as_str()) {
            pools.extend(tenon_api::read_pool(json.get()).ok().filter(|pool| pool.class == name));
        }
    };
    let listed = list_each(&*services.cluster, Kind::NODE_POOL, ListQuery::default(), take).await;
    listed.map_err(|error| CloudError::new(CloudFailure::Unavailable, "Kubernetes", error.to_string()))?;
    let mut denial = None;
    for pool in pools.iter().map(Some).chain(pools.is_empty().then_some(None)) {
        let Some(trial) = class.trial(&name, pool) else { continue };
        let Some(found) = try_launch(services, templates, &trial).await? else { return Ok(None) };
        denial.get_or_insert(found);
    }
    Ok(denial)
}

async fn try_launch(services: &Services, templates: &Templates, trial: &Trial) -> Result<Denial, CloudError> {
    let Trial { template, request } = trial;
    if let Some(denial) = judge(TEMPLATE, templates.ensure(std::slice::from_ref(template)).await)? {
        return Ok(Some(denial));
    }
    let in_any_subnet = async {
        let mut first = None;
        for place in request.templates.iter().flat_map(|template| &template.overrides) {
            let Err(error) = services.cloud.dry_run_instance(template, place).await else { return Ok(()) };
            first.get_or_insert(error);
        }
        first.map_or(Ok(()), Err)
    };
    let (fleet, instance) = futures::join!(services.cloud.dry_run_fleet(request), in_any_subnet);
    if fleet.as_ref().is_err_and(|error| failure_reason(&error.code, "") == TEMPLATE_NOT_FOUND) {
        templates.forget(&template.name);
    }
    match (judge(FLEET, fleet), judge(INSTANCE, instance)) {
        (Ok(Some(denial)), _) | (_, Ok(Some(denial))) => Ok(Some(denial)),
        (fleet, instance) => fleet.and(instance),
    }
}

/// Any other error is no verdict. A new instance profile causes one for its first seconds.
fn judge((call, reason): Check, result: Result<(), CloudError>) -> Result<Denial, CloudError> {
    match result {
        Ok(()) => Ok(None),
        Err(error) if error.code == "UnauthorizedOperation" => {
            // The encoded explanation differs each time, and each new message would be a write.
            let cause = error.message.split(" Encoded authorization failure message").next().unwrap_or_default();
            Ok(Some(Invalid { reason, message: format!("Tenon may not call ec2:{call}: {cause}") }))
        }
        Err(error) => Err(error),
    }
}
