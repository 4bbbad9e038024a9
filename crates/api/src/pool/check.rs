//! The faults that a pool's schema lets through.

use std::collections::BTreeSet;

use tenon_model::{Requirements, ValueSet, keys};

use super::spec::{NodePoolSpec, TemplateMetadata, TemplateSpec};
use crate::duration::read_duration;
use crate::names::{check_key, check_settable, check_value};
use crate::problem::Problem;
use crate::requirements::check_attainable;

pub fn check_pool(name: &str, spec: &NodePoolSpec, requirements: &Requirements) -> Result<(), Problem> {
    // Every node carries the name as a label.
    check_value("metadata.name", name)?;
    check_node(&spec.template.spec, requirements).map_err(|problem| problem.within("spec.template.spec"))?;
    check_metadata(&spec.template.metadata, requirements).map_err(|problem| problem.within("spec.template.metadata"))
}

fn check_metadata(metadata: &TemplateMetadata, requirements: &Requirements) -> Result<(), Problem> {
    let mut with_labels = requirements.clone();
    for (key, value) in metadata.labels.iter().flatten() {
        check_settable("labels", key)?;
        check_value(&format!("labels.{key}"), value)?;
        with_labels.require(keys::stable_name(key), ValueSet::one_of([value]));
    }
    for (key, _) in metadata.annotations.iter().flatten() {
        // Unlike a label's, an annotation's domain may have capitals.
        check_key("annotations", &key.to_ascii_lowercase())?;
        if key.starts_with(keys::OWN_PREFIX) {
            return Err(Problem::new("annotations", format!("{key} is under Tenon's own prefix")));
        }
    }
    check_attainable("labels", &with_labels)
}

fn check_node(spec: &TemplateSpec, requirements: &Requirements) -> Result<(), Problem> {
    check_value("nodeClassRef.name", &spec.node_class_ref.name)?;
    for (index, requirement) in spec.requirements.iter().enumerate() {
        check_settable(&format!("requirements[{index}].key"), &requirement.key)?;
        let values = format!("requirements[{index}].values");
        requirement.values.iter().try_for_each(|value| check_value(&values, value))?;
    }
    check_attainable("requirements", requirements)?;
    check_taints(spec)?;
    read_duration("expireAfter", &spec.expire_after)?;
    spec.termination_grace_period.iter().try_for_each(|text| read_duration("terminationGracePeriod", text).map(drop))
}

fn check_taints(spec: &TemplateSpec) -> Result<(), Problem> {
    let mut slots = BTreeSet::new();
    for (list, taints) in [("taints", &spec.taints), ("startupTaints", &spec.startup_taints)] {
        for (index, taint) in taints.iter().flatten().enumerate() {
            check_key(&format!("{list}[{index}].key"), &taint.key)?;
            check_value(&format!("{list}[{index}].value"), &taint.value)?;
            if !slots.insert((&taint.key, taint.effect)) {
                let reason = format!("{taint} repeats the key and effect of another taint");
                return Err(Problem::new(format!("{list}[{index}]"), reason));
            }
        }
    }
    Ok(())
}
