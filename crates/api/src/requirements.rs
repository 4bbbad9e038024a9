//! Reading the requirements of a pool or claim, and finding those that no launch could meet.

use tenon_model::{MinValues, Requirements, ValueSet, keys};

use crate::names::is_label_value;
use crate::parts::Requirement;
use crate::problem::Problem;

/// Fields in problems are relative to the spec that holds the list.
pub fn read_requirements(written: &[Requirement]) -> Result<Requirements, Problem> {
    let read = |(index, one): (usize, &Requirement)| {
        let values = ValueSet::new(one.operator, &one.values)
            .map_err(|error| Problem::new(format!("requirements[{index}].values"), error))?;
        Ok((keys::stable_name(&one.key).to_owned(), values))
    };
    written.iter().enumerate().map(read).collect()
}

pub fn read_min_values(written: &[Requirement]) -> MinValues {
    let least = |one: &Requirement| usize::try_from(one.min_values.unwrap_or(0)).unwrap_or(0);
    written.iter().map(|one| (keys::stable_name(&one.key), least(one))).collect()
}

/// Checks that some node meets the requirements, as far as can be told with no catalogue.
pub fn check_attainable(field: &str, requirements: &Requirements) -> Result<(), Problem> {
    match requirements.iter().find_map(|(key, values)| Some((key, obstacle(key, values)?))) {
        Some((key, obstacle)) => Err(Problem::new(field, format!("{key} {obstacle}"))),
        None => Ok(()),
    }
}

fn obstacle(key: &str, values: &ValueSet) -> Option<String> {
    let allows = |value: &str| values.allows(Some(&value.into()));
    let outside = |known: &str| Some(format!("{values} can never hold: the label is always {known}"));
    match key {
        _ if !values.allows(None) && !values.example().is_some_and(|value| is_label_value(&value)) => {
            Some("has no value that meets everything required of it".to_owned())
        }
        keys::CAPACITY_TYPE if !["on-demand", "spot", "reserved"].into_iter().any(allows) => {
            outside("on-demand, spot or reserved")
        }
        keys::TENANCY if !["default", "dedicated"].into_iter().any(allows) => outside("default or dedicated"),
        _ => None,
    }
}
