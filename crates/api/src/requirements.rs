//! Reading the requirements of a pool or claim, and finding those that no launch could meet.

use tenon_model::{Requirements, ValueSet, keys};

use crate::names::is_label_value;
use crate::parts::Requirement;
use crate::problem::Problem;

const TENANCY: &str = "karpenter.k8s.aws/instance-tenancy";

/// Fields in problems are relative to the spec that holds the list.
pub fn read_requirements(written: &[Requirement]) -> Result<Requirements, Problem> {
    let read = |(index, one): (usize, &Requirement)| {
        let values = ValueSet::new(one.operator, &one.values)
            .map_err(|error| Problem::new(format!("requirements[{index}].values"), error))?;
        Ok((keys::stable_name(&one.key).to_owned(), values))
    };
    written.iter().enumerate().map(read).collect()
}

pub fn check_no_min_values(written: &[Requirement]) -> Result<(), Problem> {
    match written.iter().position(|one| one.min_values.is_some()) {
        Some(index) => Err(Problem::unsupported(format!("requirements[{index}].minValues"))),
        None => Ok(()),
    }
}

/// Checks that some node that Tenon can launch meets the requirements, as far as can be told with no catalogue.
pub fn check_attainable(field: &str, requirements: &Requirements) -> Result<(), Problem> {
    match requirements.iter().find_map(|(key, values)| Some((key, obstacle(key, values)?))) {
        Some((key, obstacle)) => Err(Problem::new(field, format!("{key} {obstacle}"))),
        None => Ok(()),
    }
}

fn obstacle(key: &str, values: &ValueSet) -> Option<String> {
    let allows = |value: &str| values.allows(Some(&value.into()));
    let needs = |feature: &str| Some(format!("{values} needs {feature}, which this version of Tenon does not support"));
    let outside = |known: &str| Some(format!("{values} can never hold: the label is always {known}"));
    match key {
        _ if !values.allows(None) && !values.example().is_some_and(|value| is_label_value(&value)) => {
            Some("has no value that meets everything required of it".to_owned())
        }
        keys::CAPACITY_TYPE if allows("on-demand") || allows("spot") => None,
        keys::CAPACITY_TYPE if allows("reserved") => needs("reserved capacity"),
        keys::CAPACITY_TYPE => outside("on-demand, spot or reserved"),
        TENANCY if allows("default") => None,
        TENANCY if allows("dedicated") => needs("dedicated tenancy"),
        TENANCY => outside("default or dedicated"),
        _ if values.allows(None) => None,
        _ if key.starts_with("karpenter.k8s.aws/capacity-reservation-") => needs("reserved capacity"),
        _ if key.starts_with("karpenter.k8s.aws/placement-group-") => needs("placement groups"),
        _ => None,
    }
}
