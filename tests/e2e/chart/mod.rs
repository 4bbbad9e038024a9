//! What `helm template` renders.

mod packaging;
mod shadow;
mod upgrades;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::tools::{CHART, items, name, run, tool};

struct Rendered {
    objects: Vec<Value>,
    warnings: Vec<String>,
}

fn try_render(release: &str, values: &Value) -> Result<Rendered, String> {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("base.yaml"), "settings: {clusterName: demo}").unwrap();
    let mut helm = tool("helm", home.path());
    helm.args(["template", release, CHART, "--namespace=scaling", "--api-versions=monitoring.coreos.com/v1"]);
    let text = run(helm.args(["--values=base.yaml", "--values=-"]), &values.to_string())?;
    let warnings = text.lines().filter_map(|line| line.strip_prefix("# WARNING: ")).map(String::from).collect();
    Ok(Rendered { objects: serde_saphyr::from_multiple(&text).unwrap(), warnings })
}

fn render(values: Value) -> Rendered {
    try_render("karpenter", &values).unwrap()
}

impl Rendered {
    fn only(&self, kind: &str) -> &Value {
        let found: Vec<_> = self.objects.iter().filter(|object| object["kind"] == kind).collect();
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
            self.objects.iter().any(|it| it["roleRef"]["kind"] == role["kind"] && it["roleRef"]["name"] == name(role))
        };
        let mut rights = BTreeSet::new();
        for role in self.objects.iter().filter(is_bound) {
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
fn the_rights_of_gated_features_are_there_with_the_gates_shut() {
    let rights = render(json!({})).rights();
    let watched = ["nodeoverlays", "capacitybuffers", "podtemplates", "deployments", "replicasets", "statefulsets"];
    let reading = watched.iter().flat_map(|kind| [format!("list {kind}"), format!("watch {kind}")]);
    for right in reading.chain(["patch nodeoverlays/status".into(), "patch capacitybuffers/status".into()]) {
        assert!(rights.contains(&right), "{right}");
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
        "initContainers": [{"name": "first", "args": ["two\nlines"]}], "terminationGracePeriodSeconds": 9,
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
    for metadata in chart.objects.iter().map(|object| &object["metadata"]) {
        assert_eq!([&metadata["labels"]["team"], &metadata["annotations"]["owner"]], ["infra", "a: b"], "{metadata}");
    }
    assert_eq!(chart.only("ServiceAccount")["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], "arn");
    assert_eq!(chart.only("Deployment")["spec"]["template"]["metadata"]["labels"]["tier"], "1");
    let monitor = chart.only("ServiceMonitor");
    assert_eq!(monitor["metadata"]["labels"]["release"], "p");
    assert_eq!(monitor["spec"].get("jobLabel"), None, "the job is the Service's name, as under Karpenter");
    assert_eq!(monitor["spec"]["endpoints"], json!([{"port": "http-metrics", "path": "/metrics", "interval": "5s"}]));
}
