use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tenon_model::{Allowance, Budget, ConsolidationPolicy, Labels, Limits, Pool, Window, keys};

use super::check::check_pool;
use super::hash::hash_version;
use super::spec::{self, NodePoolSpec, NodePoolStatus, Template};
use crate::duration::read_duration;
use crate::hash::Digest;
use crate::parts::{ClassOnly, Stored, read_by_name, read_reported};
use crate::problem::Problem;
use crate::read_meta;
use crate::requirements::{read_min_values, read_requirements};
use crate::spec_reader::read_noting_unknown;

/// Fails only if the metadata or the class reference cannot be read. Any other fault is the pool's `problem`.
pub fn read_pool(json: &str) -> serde_json::Result<Pool> {
    let Stored { metadata, spec, status } = serde_json::from_str(json)?;
    let class = ClassOnly::deserialize(&spec["template"]["spec"])?.node_class_ref;
    // The controller rewrites a pool's status, so nothing is lost with one that cannot be read.
    let status = NodePoolStatus::deserialize(status).unwrap_or_default();
    let meta = read_meta(&metadata);
    let class_label = format!("{}/{}", class.group, class.kind.to_lowercase());
    let stored = metadata.annotations.iter().flatten();
    let mut pool = Pool {
        labels: Labels::default().with(keys::NODE_POOL, meta.name.clone()).with(class_label, &class.name),
        meta,
        class: (&class).into(),
        conditions: status.conditions,
        reported_resources: read_reported(&status.resources),
        reported_class_generation: status.node_class_observed_generation.unwrap_or_default(),
        reported_hash: stored
            .filter(|(key, _)| [keys::POOL_HASH, keys::POOL_HASH_VERSION].contains(&key.as_str()))
            .collect(),
        ..Pool::default()
    };
    pool.problem = read_spec(&spec, &mut pool).err().map(|problem| problem.to_string());
    Ok(pool)
}

/// Fills in the pool as far as the first field that cannot be read, and then judges it.
fn read_spec(stored: &Value, pool: &mut Pool) -> Result<(), Problem> {
    let (spec, unknown) =
        read_noting_unknown::<NodePoolSpec, _>(stored).map_err(|error| Problem::from(error).within("spec"))?;
    read_template(&spec.template, pool)?;
    pool.weight = spec.weight.unwrap_or_default();
    let replicas = spec.replicas.map(u64::try_from).transpose();
    pool.replicas = replicas.map_err(|error| Problem::new("spec.replicas", error))?;
    pool.limits = Limits(read_by_name("spec.limits", &spec.limits)?);
    for (index, budget) in spec.disruption.budgets.iter().enumerate() {
        read_budget(budget, &format!("spec.disruption.budgets[{index}]"), pool)?;
    }
    pool.policy = ConsolidationPolicy::deserialize(Value::from(spec.disruption.consolidation_policy.as_str()))
        .map_err(|error| Problem::new("spec.disruption.consolidationPolicy", error))?;
    pool.consolidate_after = read_duration("spec.disruption.consolidateAfter", &spec.disruption.consolidate_after)?;
    match unknown.first() {
        Some(field) => Err(Problem::unsupported(field).within("spec")),
        None => check_pool(&pool.meta.name, &spec, &pool.requirements),
    }
}

fn read_template(template: &Template, pool: &mut Pool) -> Result<(), Problem> {
    let Template { metadata, spec } = template;
    let labels: Labels = metadata.labels.iter().flatten().map(|(key, value)| (keys::stable_name(key), value)).collect();
    pool.labels = labels.merged(&pool.labels);
    let hash = template.digest().to_string();
    pool.annotations = Labels::from_iter(metadata.annotations.iter().flatten())
        .with(keys::POOL_HASH_VERSION, hash_version(pool, &hash))
        .with(keys::POOL_HASH, hash);
    pool.taints = spec.taints.clone().unwrap_or_default();
    pool.startup_taints = spec.startup_taints.clone().unwrap_or_default();
    pool.expire_after = Some(spec.expire_after.clone());
    pool.termination_grace_period = spec.termination_grace_period.clone();
    pool.min_values = read_min_values(&spec.requirements);
    pool.requirements =
        read_requirements(&spec.requirements).map_err(|problem| problem.within("spec.template.spec"))?;
    Ok(())
}

fn read_budget(budget: &spec::Budget, field: &str, pool: &mut Pool) -> Result<(), Problem> {
    let allowance = match budget.nodes.strip_suffix('%') {
        Some(percent) => percent.parse().map(Allowance::Percent),
        None => budget.nodes.parse().map(Allowance::Nodes),
    };
    let allowance = allowance.map_err(|error| Problem::new(format!("{field}.nodes"), error))?;
    // The schema lets a bad schedule through, and a mistake in a freeze must not stop launches.
    match read_window(budget) {
        // A list that names no reason limits none, unlike no list.
        Ok(_) if budget.reasons.as_ref().is_some_and(Vec::is_empty) => {}
        Ok(window) => {
            pool.budgets.push(Budget { allowance, reasons: budget.reasons.clone().unwrap_or_default(), window })
        }
        Err(problem) => pool.budget_problem = Some(problem.within(field).to_string()),
    }
    Ok(())
}

fn read_window(budget: &spec::Budget) -> Result<Option<Window>, Problem> {
    let Some((schedule, duration)) = budget.schedule.as_ref().zip(budget.duration.as_ref()) else { return Ok(None) };
    let length = read_duration("duration", duration)?.unwrap_or(Duration::MAX);
    Window::new(schedule, length).map(Some).map_err(|error| Problem::new("schedule", format!("{schedule:?}: {error}")))
}
