use std::collections::BTreeMap;
use std::str::FromStr;

use super::{Unused, values};

/// On by default in Karpenter, where it does nothing until a node class selects reservations.
const RESERVED_CAPACITY: &str = "ReservedCapacity";
const MUST_BE_OFF: [&str; 5] =
    ["SpotToSpotConsolidation", "NodeRepair", "NodeOverlay", "StaticCapacity", "CapacityBuffer"];

/// Comma-separated `Name=bool` pairs, of which the last for each name counts.
#[derive(Clone, Debug, Default)]
pub struct FeatureGates(BTreeMap<String, bool>);

impl FromStr for FeatureGates {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let parse = |pair: &str| {
            let gate = pair
                .split_once('=')
                .and_then(|(name, on)| Some((name.trim().into(), values::boolean(on.trim()).ok()?)));
            gate.ok_or_else(|| format!("{pair:?} is not Name=true or Name=false"))
        };
        let pairs = list.split(',').filter(|pair| !pair.trim().is_empty());
        let gates: BTreeMap<String, bool> = pairs.map(parse).collect::<Result<_, _>>()?;
        match MUST_BE_OFF.iter().find(|name| gates.get(**name) == Some(&true)) {
            Some(name) => Err(format!("only {name}=false is allowed, as Tenon does not have this feature")),
            None => Ok(Self(gates)),
        }
    }
}

impl FeatureGates {
    pub fn unused(&self) -> impl Iterator<Item = Unused> {
        let reserved = self.0.get(RESERVED_CAPACITY).is_none_or(|on| *on).then(|| {
            Unused::harmless(format!("FEATURE_GATES {RESERVED_CAPACITY}=true"), "capacity reservations are not used")
        });
        let unknown = self.0.keys().filter(|name| *name != RESERVED_CAPACITY && !MUST_BE_OFF.contains(&name.as_str()));
        unknown.map(|name| Unused::important(format!("FEATURE_GATES {name}"), "there is no such gate")).chain(reserved)
    }
}
