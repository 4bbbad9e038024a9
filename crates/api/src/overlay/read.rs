use serde::Deserialize;
use serde_json::Value;
use tenon_model::{Operator, Overlay, Price, PriceChange, keys};

use super::spec::{NodeOverlaySpec, NodeOverlayStatus, OverlayRequirement};
use crate::names::{check_settable, check_value};
use crate::parts::{Requirement, Stored, read_by_name};
use crate::problem::Problem;
use crate::read_meta;
use crate::requirements::{check_attainable, read_requirements};
use crate::spec_reader::read_noting_unknown;

/// What only the instance type can say. The GPU resources are not among them, so that shared GPUs can be declared.
const FIXED_RESOURCES: [&str; 9] = [
    keys::CPU,
    keys::MEMORY,
    keys::EPHEMERAL_STORAGE,
    keys::PODS,
    "vpc.amazonaws.com/pod-eni",
    "vpc.amazonaws.com/efa",
    "aws.amazon.com/neuron",
    "aws.amazon.com/neuroncore",
    "habana.ai/gaudi",
];

/// Fails only if the metadata cannot be read. Any other fault is the overlay's `problem`.
pub fn read_overlay(json: &str) -> serde_json::Result<Overlay> {
    let Stored { metadata, spec, status } = serde_json::from_str(json)?;
    let conditions = NodeOverlayStatus::deserialize(status).unwrap_or_default().conditions;
    let mut overlay = Overlay { meta: read_meta(&metadata), conditions, ..Overlay::default() };
    overlay.problem = read_spec(&spec, &mut overlay).err().map(|problem| problem.within("spec").to_string());
    Ok(overlay)
}

fn read_spec(stored: &Value, overlay: &mut Overlay) -> Result<(), Problem> {
    let (spec, unknown) = read_noting_unknown::<NodeOverlaySpec, _>(stored)?;
    overlay.weight = spec.weight.unwrap_or_default();
    overlay.price = read_price(&spec)?;
    overlay.capacity = read_by_name("capacity", &spec.capacity)?;
    for (name, amount) in &overlay.capacity {
        if FIXED_RESOURCES.contains(&name.as_str()) {
            return Err(Problem::new(format!("capacity.{name}"), "an overlay cannot set this resource"));
        } else if *amount < 0 {
            return Err(Problem::new(format!("capacity.{name}"), "the amount is negative"));
        }
    }
    let plain = |OverlayRequirement { key, operator, values }| Requirement { key, operator, values, min_values: None };
    let written: Vec<_> = spec.requirements.into_iter().map(plain).collect();
    overlay.requirements = read_requirements(&written)?;
    for (index, one) in written.iter().enumerate() {
        check_requirement(one).map_err(|problem| problem.within(&format!("requirements[{index}]")))?;
    }
    unknown.first().map_or(Ok(()), |field| Err(Problem::unsupported(field)))
}

fn check_requirement(one: &Requirement) -> Result<(), Problem> {
    if one.key != keys::NODE_POOL {
        check_settable("key", &one.key)?;
    }
    one.values.iter().try_for_each(|value| check_value("values", value))?;
    match one.operator {
        Operator::In => check_attainable("values", &read_requirements(std::slice::from_ref(one))?),
        _ => Ok(()),
    }
}

fn read_price(spec: &NodeOverlaySpec) -> Result<Option<PriceChange>, Problem> {
    let number = |field: &str, text: &str| {
        let number = text.parse::<f64>().ok().filter(|number| !number.is_nan());
        number.ok_or_else(|| Problem::new(field, format!("{text:?} is not a number")))
    };
    let billionths = |number: f64| (number * 1e9).round() as i64;
    Ok(match (&spec.price, &spec.price_adjustment) {
        (Some(price), _) => Some(PriceChange::To(Price::from_usd_per_hour(number("price", price)?))),
        (None, Some(change)) => Some(match change.strip_suffix('%') {
            Some(percent) => PriceChange::ByShare(billionths(number("priceAdjustment", percent)? / 100.0)),
            None => PriceChange::By(billionths(number("priceAdjustment", change)?)),
        }),
        (None, None) => None,
    })
}
