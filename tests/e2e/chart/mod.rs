//! What `helm template` renders.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenon_actors::ActorName;

use crate::tools::{CHART, items, name, run, tool};

struct Rendered(Vec<Value>);

fn try_render(release: &str, values: &Value) -> Result<Rendered, String> {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("base.yaml"), "settings: {clusterName: demo}").unwrap();
    let mut helm = tool("helm", home.path());
    helm.args(["template", release, CHART, "--namespace=scaling", "--api-versions=monitoring.coreos.com/v1"]);
    let text = run(helm.args(["--values=base.yaml", "--values=-"]), &values.to_string())?;
    Ok(Rendered(serde_saphyr::from_multiple(&text).unwrap()))
}

fn render(values: Value) -> Rendered {
    try_render("karpenter", &values).unwrap()
}

impl Rendered {
    fn only(&self, kind: &str) -> &Value {
        let found: Vec<_> = self.0.iter().filter(|object| object["kind"] == kind).collect();
        assert_eq!(found.len(), 1, "{kind}");
        found[0]
    }

    fn pod(&self) -> &Value {
        &self.only("Deployment")["spec"]["template"]["spec"]
    }

    fn variables(&self) -> BTreeMap<&str, &str> {
        let entries = items(&self.pod()["containers"][0]["env"]);
        let pairs = entries.iter().map(|it| (it["name"].as_str().unwrap(), it["value"].as_str().unwrap()));
        let variables: BTreeMap<_, _> = pairs.collect();
        assert_eq!(variables.len(), entries.len(), "a variable is repeated");
        variables
    }

    /// What the bound roles allow, each as `verb resource`, then any namespace and name.
    fn rights(&self) -> BTreeSet<String> {
        let is_bound = |role: &&Value| {
            self.0.iter().any(|it| it["roleRef"]["kind"] == role["kind"] && it["roleRef"]["name"] == name(role))
        };
        let mut rights = BTreeSet::new();
        for role in self.0.iter().filter(is_bound) {
            for rule in items(&role["rules"]) {
                let scope = [&role["metadata"]["namespace"], &rule["resourceNames"][0]];
                for (verb, resource) in items(&rule["verbs"])
                    .iter()
                    .flat_map(|verb| items(&rule["resources"]).iter().map(move |it| (verb, it)))
                {
                    let words: Vec<_> = [verb, resource].into_iter().chain(scope).filter_map(Value::as_str).collect();
                    rights.insert(words.join(" "));
                }
            }
        }
        rights
    }
}

#[test]
#[ignore = "needs helm"]
fn objects_are_named_as_karpenters_chart_names_them() {
    let cases = [
        ("karpenter", json!({}), "karpenter", "karpenter"),
        ("prod-karpenter", json!({}), "prod-karpenter", "karpenter"),
        ("prod", json!({}), "prod-karpenter", "karpenter"),
        ("prod", json!({"nameOverride": "scaler"}), "prod-scaler", "scaler"),
        ("prod", json!({"fullnameOverride": "scaler"}), "scaler", "karpenter"),
    ];
    for (release, values, full_name, short_name) in cases {
        let chart = try_render(release, &values).unwrap();
        assert_eq!(["Deployment", "Service", "ServiceAccount"].map(|kind| name(chart.only(kind))), [full_name; 3]);
        assert_eq!(chart.pod()["serviceAccountName"], full_name);
        let selector = json!({"app.kubernetes.io/name": short_name, "app.kubernetes.io/instance": release});
        assert_eq!(chart.only("Deployment")["spec"]["selector"], json!({"matchLabels": selector}));
        assert_eq!(chart.only("Service")["spec"]["selector"], selector);
    }
}

#[test]
#[ignore = "needs helm"]
fn the_container_is_unprivileged() {
    let chart = render(json!({"controller": {"securityContext": {"seLinuxOptions": {"level": "s0"}}}}));
    let expected = json!({
        "runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532, "readOnlyRootFilesystem": true,
        "privileged": false, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "seLinuxOptions": {"level": "s0"},
    });
    assert_eq!(chart.pod()["containers"][0]["securityContext"], expected);
    assert_eq!(chart.pod()["containers"][0]["image"], concat!("tenon:", env!("CARGO_PKG_VERSION")));
}

#[test]
#[ignore = "needs helm"]
fn only_the_simulated_cloud_gets_a_kubelets_rights_and_it_runs_alone() {
    let (real, simulated) = (render(json!({})), render(json!({"cloud": "simulated"})));
    let extra: Vec<_> = simulated.rights().difference(&real.rights()).cloned().collect();
    assert_eq!(extra, ["create csinodes", "create nodes", "patch nodes/status"]);
    assert_eq!([&real, &simulated].map(|chart| chart.only("Deployment")["spec"]["replicas"].clone()), [2, 1]);
}

#[test]
#[ignore = "needs helm"]
fn the_right_to_patch_the_status_of_pods_follows_the_hints() {
    let off = json!({"schedulerHints": false});
    for (values, variable, is_granted) in [
        (json!({}), "true", true),
        (json!({"settings": off}), "false", false),
        (json!({"controller": {"env": [{"name": "TENON_SCHEDULER_HINTS", "value": "False"}]}}), "False", false),
        (json!({"settings": off, "cloud": "simulated"}), "false", true),
    ] {
        let chart = render(values);
        assert_eq!(chart.variables()["TENON_SCHEDULER_HINTS"], variable);
        assert_eq!(chart.rights().contains("patch pods/status"), is_granted, "{variable}");
    }
}

#[test]
#[ignore = "needs helm"]
fn the_lease_rights_follow_the_lease() {
    let lease_rights = |values| Vec::from_iter(render(values).rights().into_iter().filter(|it| it.contains("leases")));
    let name = "scaling karpenter-leader-election";
    assert_eq!(
        lease_rights(json!({})),
        ["create leases scaling".into(), format!("get leases {name}"), format!("patch leases {name}")]
    );
    let env =
        json!([{"name": "LEADER_ELECTION_NAMESPACE", "value": "a"}, {"name": "LEADER_ELECTION_NAME", "value": "b"}]);
    assert_eq!(
        lease_rights(json!({"controller": {"env": env}})),
        ["create leases a", "get leases a b", "patch leases a b"]
    );
}

#[test]
#[ignore = "needs helm"]
fn values_become_variables() {
    let chart = render(json!({
        "settings": {
            "clusterName": "{{ .Release.Name }}-1", "isolatedVPC": true, "vmMemoryOverheadPercent": 0,
            "reservedENIs": "1", "settleTime": "2s", "lateItemTimeout": "10m", "clusterCABundle": "cGVt\ncGVt\n",
            "ignoredResourceRequests": ["*.io/kvm", "b/*"], "ignoredNodeSelectorRequirements": "c/*,d",
            "featureGates": {"reservedCapacity": false}, "planningDeadline": "3s", "preferencePolicy": "Ignore",
        },
        "actors": {"ledger": {"mailboxCapacity": 20_000_000}},
    }));
    let variables = chart.variables();
    for (variable, value) in [
        ("CLUSTER_NAME", "karpenter-1"),
        ("ISOLATED_VPC", "true"),
        ("VM_MEMORY_OVERHEAD_PERCENT", "0"),
        ("RESERVED_ENIS", "1"),
        ("TENON_SETTLE_TIME", "2s"),
        ("TENON_PLANNING_DEADLINE", "3s"),
        ("PREFERENCE_POLICY", "Ignore"),
        ("TENON_LATE_ITEM_TIMEOUT", "10m"),
        ("CLUSTER_CA_BUNDLE", "cGVt\ncGVt\n"),
        ("IGNORED_RESOURCE_REQUESTS", "*.io/kvm,b/*"),
        ("IGNORED_NODE_SELECTOR_REQUIREMENTS", "c/*,d"),
        ("TENON_LEDGER_MAILBOX_CAPACITY", "20000000"),
    ] {
        assert_eq!(variables.get(variable), Some(&value), "{variable}");
    }
    assert!(variables["FEATURE_GATES"].split(',').any(|gate| gate == "ReservedCapacity=false"));
    assert!(!variables.contains_key("CLUSTER_ENDPOINT") && !variables.contains_key("EKS_CONTROL_PLANE"));
}

#[test]
#[ignore = "needs helm"]
fn a_variable_of_the_users_replaces_the_charts() {
    let given = [("CLUSTER_NAME", "mine"), ("HEALTH_PROBE_PORT", "9001"), ("TEXT", "{{ as is }}\nend")];
    let env = given.map(|(name, value)| json!({"name": name, "value": value}));
    let chart = render(json!({"settings": {"clusterName": ""}, "controller": {"env": env}}));
    assert_eq!(given.map(|(name, _)| (name, chart.variables()[name])), given);
    assert_eq!(
        chart.pod()["containers"][0]["ports"][1],
        json!({"name": "http", "protocol": "TCP", "containerPort": 9001})
    );
}

#[test]
#[ignore = "needs helm"]
fn a_wrong_value_is_refused_by_name() {
    let capacity = |value: Value| json!({"actors": {"ledger": {"mailboxCapacity": value}}});
    let actors = ActorName::ALL.map(ActorName::as_str).join(", ");
    for (values, expected) in [
        (json!({"settings": {"clusterName": ""}}), "settings.clusterName is required"),
        (json!({"cloud": "azure"}), "simulated"),
        (
            json!({"actors": {"ledgr": {"mailboxCapacity": 1}}}),
            &format!("actors.ledgr names no actor: use one of {actors}"),
        ),
        (json!({"actors": {"ledger": {"capacity": 1}}}), "capacity"),
        (capacity(json!(0)), "mailboxCapacity"),
        (capacity(json!(1.5)), "mailboxCapacity"),
        (capacity(json!("many")), "mailboxCapacity"),
        (json!({"settings": {"preferencePolicy": "Require"}}), "settings.preferencePolicy must be Respect or Ignore"),
        (json!({"settings": {"ignoreDRARequests": false}}), "settings.ignoreDRARequests must be true"),
        (json!({"settings": {"featureGates": {"nodeRepair": true}}}), "settings.featureGates.nodeRepair must be false"),
    ] {
        let error = try_render("karpenter", &values).err().unwrap_or_else(|| panic!("{values} was accepted"));
        assert!(error.contains(expected), "{values}: {error}");
    }
}

#[test]
#[ignore = "needs helm"]
fn placement_terms_with_no_selector_select_the_releases_pods() {
    let theirs = json!({"matchLabels": {"app": "other"}});
    let preferred = json!([
        {"weight": 1, "podAffinityTerm": {"topologyKey": "rack"}},
        {"weight": 1, "podAffinityTerm": {"topologyKey": "rack", "labelSelector": theirs}},
    ]);
    let chart =
        render(json!({"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}));
    let (pod, own) = (chart.pod(), &chart.only("Deployment")["spec"]["selector"]);
    let preferred = &pod["affinity"]["podAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"];
    let terms = [
        &pod["topologySpreadConstraints"][0],
        &pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0],
        &preferred[0]["podAffinityTerm"],
        &preferred[1]["podAffinityTerm"],
    ];
    assert_eq!(terms.map(|term| &term["labelSelector"]), [own, own, own, &theirs]);
}

#[test]
#[ignore = "needs helm"]
fn the_pods_values_are_passed_on() {
    let (mount, sidecar_mount) = (json!({"name": "a", "mountPath": "/a"}), json!({"name": "a", "mountPath": "/b"}));
    let as_given = json!({
        "hostNetwork": true, "dnsPolicy": "Default", "dnsConfig": {"searches": ["x"]}, "schedulerName": "other",
        "priorityClassName": "high", "tolerations": [{"operator": "Exists"}], "imagePullSecrets": [{"name": "pull"}],
        "initContainers": [{"name": "first", "args": ["two\nlines"]}], "terminationGracePeriodSeconds": 0,
    });
    let mut values = as_given.clone();
    values["extraVolumes"] = json!([{"name": "a", "emptyDir": {}}]);
    values["controller"] = json!({
        "image": {"repository": "mine", "tag": "1", "digest": "sha256:0"}, "envFrom": [{"secretRef": {"name": "s"}}],
        "extraVolumeMounts": [mount], "sidecarVolumeMounts": [sidecar_mount], "sidecarContainer": [{"name": "side"}],
    });
    let chart = render(values.clone());
    for (field, value) in as_given.as_object().unwrap() {
        assert_eq!(&chart.pod()[field], value, "{field}");
    }
    assert_eq!(chart.pod()["volumes"], values["extraVolumes"]);
    let containers = &chart.pod()["containers"];
    assert_eq!(containers[0]["image"], "mine:1@sha256:0");
    assert_eq!(containers[0]["envFrom"], values["controller"]["envFrom"]);
    assert_eq!(containers[0]["volumeMounts"], json!([mount]));
    assert_eq!(containers[1], json!({"name": "side", "volumeMounts": [mount, sidecar_mount]}));
}

#[test]
#[ignore = "needs helm"]
fn labels_and_annotations_reach_their_objects() {
    let chart = render(json!({
        "additionalLabels": {"team": "infra"}, "additionalAnnotations": {"owner": "a: b"},
        "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn"}}, "podLabels": {"tier": "1"},
        "serviceMonitor": {"enabled": true, "additionalLabels": {"release": "p"}, "endpointConfig": {"interval": "5s"}},
    }));
    for metadata in chart.0.iter().map(|object| &object["metadata"]) {
        assert_eq!([&metadata["labels"]["team"], &metadata["annotations"]["owner"]], ["infra", "a: b"], "{metadata}");
    }
    assert_eq!(chart.only("ServiceAccount")["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], "arn");
    assert_eq!(chart.only("Deployment")["spec"]["template"]["metadata"]["labels"]["tier"], "1");
    let monitor = chart.only("ServiceMonitor");
    assert_eq!(monitor["metadata"]["labels"]["release"], "p");
    assert_eq!(monitor["spec"]["endpoints"], json!([{"port": "http-metrics", "path": "/metrics", "interval": "5s"}]));
}
