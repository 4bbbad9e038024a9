//! What a class asks of an instance's hardware, and which types have it.

use tenon_api::ec2::{AmiFamily, EC2NodeClassSpec, NetworkInterface};

use crate::family::is_windows;
use crate::wire::InstanceShape;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hardware {
    interfaces: Vec<NetworkInterface>,
    nested_virtualization: bool,
    tracks_connections: bool,
}

impl Hardware {
    pub fn read(spec: &EC2NodeClassSpec) -> Self {
        let nesting = spec.cpu_options.as_ref().and_then(|options| options.nested_virtualization.as_deref());
        Self {
            interfaces: spec.network_interfaces.clone().unwrap_or_default(),
            nested_virtualization: nesting == Some("enabled"),
            tracks_connections: spec.connection_tracking.is_some(),
        }
    }

    fn efa_only(&self) -> impl Iterator<Item = &NetworkInterface> {
        self.interfaces.iter().filter(|interface| interface.interface_type == "efa-only")
    }

    /// A class that lists its interfaces gets those and no others.
    pub fn efa_interfaces(&self, shape: &InstanceShape) -> i64 {
        if self.interfaces.is_empty() { shape.efa_interfaces } else { self.efa_only().count() as i64 }
    }

    /// The VPC CNI uses the first card alone, and an EFA-only interface has no addresses.
    pub fn interfaces_for_pods(&self, shape: &InstanceShape) -> i64 {
        let taken = self.efa_only().filter(|interface| interface.network_card_index == 0).count();
        shape.network_interfaces.saturating_sub(taken as i64)
    }

    pub fn is_in(&self, shape: &InstanceShape) -> bool {
        let has_slot = |interface: &NetworkInterface| {
            let card = usize::try_from(interface.network_card_index).ok().and_then(|at| shape.network_cards.get(at));
            shape.supports_ena && card.is_some_and(|slots| i64::from(interface.device_index) < *slots)
        };
        self.interfaces.iter().all(has_slot)
            && self.efa_interfaces(shape) <= shape.efa_interfaces
            && (shape.nested_virtualization || !self.nested_virtualization)
            && (shape.hypervisor.as_deref() == Some("nitro") || !self.tracks_connections)
    }
}

pub(crate) fn runs_on(family: AmiFamily, shape: &InstanceShape) -> bool {
    match family {
        // It does not run on the first Graviton.
        AmiFamily::AL2023 => !shape.name.starts_with("a1."),
        _ => !is_windows(family) || shape.architecture == "x86_64",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{OVERHEADS, of_family, settings, shape};

    const EFA: &str = "vpc.amazonaws.com/efa";

    fn interfaces(further: &[(i32, i32, &str)]) -> Value {
        let listed = [(0, 0, "interface")].iter().chain(further).map(
            |(card, device, kind)| json!({"networkCardIndex": card, "deviceIndex": device, "interfaceType": kind}),
        );
        json!({"networkInterfaces": listed.collect::<Vec<_>>()})
    }

    #[test]
    fn a_class_runs_only_on_types_that_have_what_it_asks_for() {
        let types = ["m4.large", "m5.large", "m5.metal", "m8i.large", "c6g.large", "c5n.9xlarge", "p4d.24xlarge"];
        let all = types.join(" ");
        for (spec, expected) in [
            (json!({"networkInterfaces": [], "cpuOptions": {"nestedVirtualization": "disabled"}}), all.as_str()),
            (json!({"cpuOptions": {"nestedVirtualization": "enabled"}}), "m8i.large"),
            (
                json!({"connectionTracking": {"udpTimeout": 30}}),
                "m5.large m8i.large c6g.large c5n.9xlarge p4d.24xlarge",
            ),
            (interfaces(&[]), "m5.large m5.metal m8i.large c6g.large c5n.9xlarge p4d.24xlarge"),
            (interfaces(&[(0, 3, "interface")]), "m5.metal c5n.9xlarge p4d.24xlarge"),
            (interfaces(&[(0, 1, "efa-only")]), "c5n.9xlarge p4d.24xlarge"),
            (interfaces(&[(3, 0, "interface")]), "p4d.24xlarge"),
            (interfaces(&[(4, 0, "interface")]), ""),
            (of_family("Windows2022", json!({})), "m4.large m5.large m5.metal m8i.large c5n.9xlarge p4d.24xlarge"),
        ] {
            let sizing = settings(spec.clone()).sizing;
            let suited: Vec<_> = types.into_iter().filter(|name| sizing.suits(&shape(name))).collect();
            assert_eq!(suited.join(" "), expected, "{spec}");
        }
    }

    #[test]
    fn only_al2023_shuns_the_first_graviton() {
        let a1 = InstanceShape { name: "a1.large".into(), ..shape("c6g.large") };
        let families = [AmiFamily::AL2023, AmiFamily::AL2, AmiFamily::Bottlerocket, AmiFamily::Custom];
        assert_eq!(families.map(|family| runs_on(family, &a1)), [false, true, true, true]);
    }

    #[test]
    fn listed_interfaces_decide_the_efa_count_and_take_room_from_pods() {
        let figures = |spec| {
            let (sizing, shape) = (settings(spec).sizing, shape("p4d.24xlarge"));
            let capacity = sizing.capacity(&shape, OVERHEADS);
            let kept = capacity.memory - sizing.allocatable(&shape, &capacity).memory;
            (capacity.get(EFA), capacity.pods, kept >> 20)
        };
        assert_eq!(figures(json!({})), (4, 737, 355 + 11 * 737));
        assert_eq!(figures(interfaces(&[])), (0, 737, 355 + 11 * 737));
        assert_eq!(figures(interfaces(&[(0, 1, "efa-only"), (1, 0, "efa-only")])), (2, 688, 355 + 11 * 688));
    }
}
