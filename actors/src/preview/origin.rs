//! Why a claim was made: the JSON in its `tenon/origin` annotation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tenon_model::{Claim, keys};
use tenon_planner::PlannedClaim;

use super::words::count;

const FORMAT: u32 = 1;
const MOST_EXAMPLES: usize = 3;

#[derive(Serialize, Deserialize)]
struct Origin {
    v: u32,
    pods: usize,
    /// The `namespace/name` of the first few.
    examples: Vec<String>,
}

pub(crate) fn record(planned: &PlannedClaim) -> String {
    let examples = planned.pods.iter().take(MOST_EXAMPLES).map(|pod| format!("{}/{}", pod.namespace, pod.name));
    // Plain fields always serialise.
    serde_json::to_string(&Origin { v: FORMAT, pods: planned.pods.len(), examples: examples.collect() })
        .unwrap_or_default()
}

pub(super) fn describe(claim: &Claim, annotations: &BTreeMap<String, String>) -> String {
    let asked = match claim.requests.iter().next() {
        Some(_) => format!(" Its claim asks for {}.", claim.requests),
        None => String::new(),
    };
    let Some(stored) = annotations.get(keys::ORIGIN) else {
        return match claim.pool() {
            Some(_) => format!("Karpenter launched it, and stores no reason.{asked}"),
            None => format!("Its NodeClaim was made by hand, in no pool.{asked}"),
        };
    };
    let Some(origin) = serde_json::from_str::<Origin>(stored).ok().filter(|origin| origin.v == FORMAT) else {
        return format!("Tenon launched it, and this release cannot read the reason.{asked}");
    };
    let more = if origin.pods > origin.examples.len() { ", …" } else { "" };
    let pods = format!("{} ({}{more})", count(origin.pods, "pod"), origin.examples.join(", "));
    let purpose = match annotations.get(keys::REPLACES) {
        Some(reason) => format!("to take {pods} from nodes that were {}", reason.to_lowercase()),
        None if origin.pods == 0 => "to keep its pool at its size".to_owned(),
        None => format!("for {pods} that had no room"),
    };
    format!("Tenon launched it {purpose}.{asked}")
}

#[cfg(test)]
mod tests {
    use tenon_model::Labels;
    use tenon_planner::PodRef;

    use super::*;

    #[test]
    fn the_stored_format_is_stable_and_each_kind_of_claim_is_told_apart() {
        let pod = |name: &str| PodRef { namespace: "shop".into(), name: name.into(), uid: name.into() };
        let stored = record(&PlannedClaim { pods: ["a", "b", "c", "d"].map(pod).into(), ..PlannedClaim::default() });
        assert_eq!(stored, r#"{"v":1,"pods":4,"examples":["shop/a","shop/b","shop/c"]}"#);

        let claim = Claim { labels: Labels::default().with(keys::NODE_POOL, "default"), ..Claim::default() };
        let later = stored.replace(":1,", ":2,");
        for (annotations, words) in [
            (vec![(keys::ORIGIN, &*stored)], "for 4 pods (shop/a, shop/b, shop/c, …) that had no room"),
            (vec![(keys::ORIGIN, &*stored), (keys::REPLACES, "Drifted")], "from nodes that were drifted"),
            (vec![(keys::ORIGIN, &*later)], "cannot read the reason"),
            (vec![], "Karpenter launched it"),
        ] {
            let annotations = annotations.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
            assert!(describe(&claim, &annotations).contains(words), "{words}");
        }
        assert!(describe(&Claim::default(), &BTreeMap::new()).contains("by hand"));
    }
}
