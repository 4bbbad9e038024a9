use std::collections::BTreeSet;
use std::str::FromStr;

use tenon_actors::Gates;

use super::values;

type Field = fn(&mut Gates) -> &mut bool;

const GATES: [(&str, Field); 6] = [
    ("CapacityBuffer", |gates| &mut gates.capacity_buffer),
    ("NodeOverlay", |gates| &mut gates.node_overlay),
    ("NodeRepair", |gates| &mut gates.node_repair),
    ("ReservedCapacity", |gates| &mut gates.reserved_capacity),
    ("SpotToSpotConsolidation", |gates| &mut gates.spot_to_spot),
    ("StaticCapacity", |gates| &mut gates.static_capacity),
];

/// Comma-separated `Name=bool` pairs, of which the last for each name counts. A gate left out keeps its default.
#[derive(Clone, Debug, Default)]
pub struct FeatureGates {
    pub gates: Gates,
    /// Karpenter skips these, and old installations still list gates that it has dropped.
    pub unknown: BTreeSet<String>,
}

impl FeatureGates {
    /// Every gate at its default, written as a user would write it.
    pub fn defaults() -> String {
        GATES.map(|(name, field)| format!("{name}={}", field(&mut Gates::default()))).join(",")
    }
}

impl FromStr for FeatureGates {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut read = Self::default();
        for pair in list.split(',').filter(|pair| !pair.trim().is_empty()) {
            let gate =
                pair.split_once('=').and_then(|(name, on)| Some((name.trim(), values::boolean(on.trim()).ok()?)));
            let (name, on) = gate.ok_or_else(|| format!("{pair:?} is not Name=true or Name=false"))?;
            match GATES.iter().find(|(known, _)| *known == name) {
                Some((_, field)) => *field(&mut read.gates) = on,
                None => _ = read.unknown.insert(name.into()),
            }
        }
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gates(list: &str) -> Gates {
        list.parse::<FeatureGates>().unwrap().gates
    }

    #[test]
    fn each_gate_moves_its_own_field_and_no_other() {
        let plain = Gates::default();
        assert_eq!(gates("CapacityBuffer=true"), Gates { capacity_buffer: true, ..plain });
        assert_eq!(gates("NodeOverlay=true"), Gates { node_overlay: true, ..plain });
        assert_eq!(gates("NodeRepair=true"), Gates { node_repair: true, ..plain });
        assert_eq!(gates("ReservedCapacity=false"), Gates { reserved_capacity: false, ..plain });
        assert_eq!(gates("SpotToSpotConsolidation=true"), Gates { spot_to_spot: true, ..plain });
        assert_eq!(gates("StaticCapacity=true"), Gates { static_capacity: true, ..plain });
    }

    #[test]
    fn the_last_pair_counts_and_an_unknown_name_changes_nothing() {
        let read: FeatureGates = " NodeRepair = true,,Drift=true,nodeOverlay=1,NodeRepair=F,".parse().unwrap();
        assert_eq!(read.gates, Gates::default());
        assert_eq!(Vec::from_iter(read.unknown), ["Drift", "nodeOverlay"]);
    }
}
