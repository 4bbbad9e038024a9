//! `shadow: true`, given the values of the Karpenter release that it runs beside.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Rendered, try_render};
use crate::tools::{items, name};

/// Values that name things, grant rights and steer monitoring in every way that the chart allows.
fn karpenters_values() -> [Value; 3] {
    let job = json!([{"targetLabel": "job", "replacement": "karpenter"}]);
    let labels = json!({"app.kubernetes.io/name": "karpenter", "app.kubernetes.io/instance": "karpenter"});
    [
        json!({"serviceMonitor": {"enabled": true}}),
        json!({
            "nameOverride": "karpenter", "fullnameOverride": "karpenter", "serviceAccount": {"name": "karpenter"},
            "additionalLabels": labels, "podLabels": labels, "replicas": 3, "cloud": "simulated",
            "additionalClusterRoleRules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["delete"]}],
            "serviceMonitor": {"enabled": true, "relabelings": job},
        }),
        json!({
            "serviceAccount": {"create": false, "name": "karpenter"},
            "serviceMonitor": {"enabled": true, "endpointConfig": {"relabelings": job}},
        }),
    ]
}

fn shadow(release: &str, mut values: Value) -> Result<Rendered, String> {
    values["shadow"] = json!(true);
    try_render(release, &values)
}

#[test]
#[ignore = "needs helm"]
fn it_is_one_replica_that_can_only_read() {
    for values in karpenters_values() {
        let chart = shadow("tenon-shadow", values).unwrap();
        assert_eq!(chart.variables()["TENON_SHADOW"], "true");
        assert_eq!(chart.only("Deployment")["spec"]["replicas"], 1);
        assert_eq!(chart.pod().get("priorityClassName"), None);
        assert_eq!(chart.pod()["serviceAccountName"], name(chart.only("ServiceAccount")));
        let rules = chart.objects.iter().flat_map(|object| items(&object["rules"]));
        let verbs = rules.flat_map(|rule| items(&rule["verbs"])).filter_map(Value::as_str);
        assert_eq!(BTreeSet::from_iter(verbs), ["get", "list", "watch"].into());
        let mut reads = try_render("karpenter", &json!({})).unwrap().rights();
        reads.retain(|it| ["get ", "list ", "watch "].iter().any(|verb| it.starts_with(verb)) && !it.contains("lease"));
        assert_eq!(chart.rights(), reads);
    }
}

#[test]
#[ignore = "needs helm"]
fn it_shares_no_name_label_or_job_with_karpenters_release() {
    for values in karpenters_values() {
        let (chart, beside) = (shadow("trial", values.clone()).unwrap(), try_render("karpenter", &values).unwrap());
        let pod = &chart.only("Deployment")["spec"]["template"];
        for object in &chart.objects {
            assert!(beside.objects.iter().all(|other| name(other) != name(object)), "{}", name(object));
        }
        for labels in chart.objects.iter().chain([pod]).map(|object| &object["metadata"]["labels"]) {
            assert!(!labels.to_string().contains("karpenter"), "{labels}");
        }
        let relabelings = items(&chart.only("ServiceMonitor")["spec"]["endpoints"][0]["relabelings"]);
        assert_eq!(relabelings.last(), Some(&json!({"targetLabel": "job", "replacement": "trial-tenon-shadow"})));
    }
}

#[test]
#[ignore = "needs helm"]
fn a_name_that_is_meant_for_it_is_taken_and_any_other_is_warned_of() {
    let values = json!({"fullnameOverride": "karpenter", "serviceAccount": {"create": false, "name": "my-shadow"}});
    let chart = shadow("tenon-shadow", values).unwrap();
    assert_eq!(chart.pod()["serviceAccountName"], "my-shadow");
    assert!(chart.objects.iter().all(|object| object["kind"] != "ServiceAccount"));
    assert!(matches!(&chart.warnings[..], [only] if only.starts_with("fullnameOverride has no effect")));
}

#[test]
#[ignore = "needs helm"]
fn it_is_refused_in_karpenters_place() {
    for release in ["karpenter", "prod-karpenter"] {
        assert!(shadow(release, json!({})).err().unwrap().contains("a release name of its own"));
    }
    assert!(shadow("karpenter-shadow", json!({})).is_ok());
    let unseen = json!({"controller": {"env": [{"name": "TENON_SHADOW", "value": "true"}]}});
    assert!(try_render("karpenter", &unseen).err().unwrap().contains("set the value shadow"));
}
