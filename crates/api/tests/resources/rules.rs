use kube::core::cel::Validator;
use serde::Deserialize;
use serde_json::{Value, json};
use tenon_api::crds::definitions;

use crate::{load, patched, yaml};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    kind: String,
    at: String,
    #[serde(default)]
    accepted: Vec<Value>,
    refused: Vec<(Value, String)>,
}

fn table() -> Vec<Cases> {
    serde_saphyr::from_str(include_str!("rules.yaml")).unwrap()
}

#[test]
fn valid_objects_are_accepted() {
    let mut wrong = Vec::new();
    for Cases { kind, at, accepted, .. } in table() {
        for patch in accepted {
            let outcome = load(patched(&kind, &at, patch.clone()).to_string());
            wrong.extend(outcome.err().map(|error| format!("{patch}: {error}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_rule_refuses_what_breaks_it() {
    let mut wrong = Vec::new();
    for Cases { kind, at, refused, .. } in table() {
        for (patch, expected) in refused {
            match load(patched(&kind, &at, patch.clone()).to_string()) {
                Err(error) if error.contains(&expected) => {}
                outcome => wrong.push(format!("{kind} {patch}: wanted {expected:?}, got {:?}", outcome.err())),
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn lists_and_maps_have_their_longest_lengths() {
    let list = |item: &'static str| move |count: usize| Value::from(vec![yaml(item); count]);
    let map = |count: usize| (0..count).map(|n| (format!("k{n}"), "v")).collect::<Value>();
    let check = |kind, at: &str, most: usize, make: &dyn Fn(usize) -> Value| {
        let outcome = |count| {
            let mut object = patched(kind, at, make(count));
            let needed = match kind {
                "EC2NodeClass" => json!({"spec": {"amiFamily": "Custom"}}),
                "NodePool" => json!({"spec": {"disruption": {"consolidateAfter": "0s"}}}),
                _ => json!({}),
            };
            json_patch::merge(&mut object, &needed);
            load(object.to_string()).map(drop)
        };
        assert_eq!(outcome(most), Ok(()), "{at}");
        assert!(outcome(most + 1).unwrap_err().contains(at), "{at}");
    };
    check("NodePool", "spec.template.metadata.labels", 100, &map);
    check("NodePool", "spec.template.spec.requirements", 100, &list("{key: a, operator: Exists}"));
    check("NodePool", "spec.disruption.budgets", 50, &list("{nodes: '1'}"));
    check("NodeClaim", "spec.requirements", 100, &list("{key: a, operator: Exists}"));
    for terms in ["subnet", "securityGroup", "ami", "capacityReservation"] {
        let at = format!("spec.{terms}SelectorTerms");
        check("EC2NodeClass", &at, 30, &list("{tags: {a: b}}"));
        check("EC2NodeClass", &at, 20, &|count| json!([{"tags": map(count)}]));
    }
    check("EC2NodeClass", "spec.blockDeviceMappings", 50, &list("{}"));
    let interface = |n| json!({"networkCardIndex": 0, "deviceIndex": n, "interfaceType": "interface"});
    check("EC2NodeClass", "spec.networkInterfaces", 150, &|count| (0..count).map(interface).collect());
}

#[test]
fn defaults_are_filled_in_and_nothing_else_is() {
    let spec = |kind, patch| load(patched(kind, "spec", yaml(patch)).to_string()).unwrap()[0]["spec"].clone();
    let expected = |kind, patch| patched(kind, "spec", yaml(patch))["spec"].clone();
    let pool = "{template: {spec: {expireAfter: 720h}}, disruption:
        {consolidateAfter: 0s, consolidationPolicy: WhenEmptyOrUnderutilized, budgets: [{nodes: 10%}]}}";
    assert_eq!(spec("NodePool", "{}"), expected("NodePool", pool));
    assert_eq!(spec("NodePool", "{disruption: {consolidateAfter: 0s, budgets: [{}]}}"), expected("NodePool", pool));
    assert_eq!(spec("NodeClaim", "{}"), expected("NodeClaim", "{expireAfter: 720h}"));
    let class = "metadataOptions:
        {httpEndpoint: enabled, httpProtocolIPv6: disabled, httpPutResponseHopLimit: 1, httpTokens: required}";
    assert_eq!(spec("EC2NodeClass", "{}"), expected("EC2NodeClass", class));
    assert_eq!(spec("EC2NodeClass", "{metadataOptions: {}}"), expected("EC2NodeClass", class));
}

#[test]
fn immutable_fields_cannot_change() {
    let definitions = serde_json::to_value(definitions()).unwrap();
    let refusal = |kind: &str, old: &str, new: &str| {
        let definition = definitions.as_array().unwrap().iter().find(|one| one["spec"]["names"]["kind"] == kind);
        let schema = &definition.unwrap()["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let (old, new) = (patched(kind, "spec", yaml(old)), patched(kind, "spec", yaml(new)));
        Validator::new().validate(schema, &new, Some(&old)).err().map(|errors| errors[0].field_path.clone())
    };
    let class = Some("spec.template.spec.nodeClassRef");
    for (kind, old, new, field) in [
        ("NodePool", "{}", "template: {spec: {nodeClassRef: {name: other}}}", None),
        ("NodePool", "{}", "template: {spec: {nodeClassRef: {kind: Other}}}", class),
        ("NodePool", "{}", "template: {spec: {nodeClassRef: {group: other}}}", class),
        ("NodePool", "replicas: 1", "replicas: 2", None),
        ("NodePool", "{}", "replicas: 1", Some("spec")),
        ("NodePool", "replicas: 1", "{}", Some("spec")),
        ("NodeClaim", "{}", "{}", None),
        ("NodeClaim", "{}", "expireAfter: 1h", Some("spec")),
        ("EC2NodeClass", "{}", "{role: null, instanceProfile: mine}", None),
    ] {
        assert_eq!(refusal(kind, old, new).as_deref(), field, "{kind} from {old} to {new}");
    }
}
