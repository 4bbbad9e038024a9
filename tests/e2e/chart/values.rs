//! What the controller gets from a values file, and what the user is told.

use serde_json::{Value, json};
use tenon_actors::ActorName;

use super::{render, try_render};
use crate::tools::{CHART, items, run, tool};

#[test]
#[ignore = "needs helm"]
fn values_become_variables() {
    let chart = render(json!({
        "settings": {
            "clusterName": "{{ .Release.Name }}-1", "isolatedVPC": true, "vmMemoryOverheadPercent": "0",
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
        (json!({"settings": {"preferencePolicy": "Require"}}), "(PREFERENCE_POLICY) must be Respect or Ignore"),
        (json!({"settings": {"minValuesPolicy": "Lax"}}), "(MIN_VALUES_POLICY) must be Strict or BestEffort"),
        (json!({"settings": {"ignoreDRARequests": "false"}}), "does not have DRA simulation"),
        (json!({"controller": {"env": [{"name": "IGNORE_DRA_REQUESTS", "value": "0"}]}}), "DRA simulation"),
        (json!({"settings": {"featureGates": {"nodeRepair": "on"}}}), "featureGates.nodeRepair must be true or false"),
        (json!({"settings": {"settleTime": 5}}), "settings.settleTime (TENON_SETTLE_TIME) must be a duration"),
        (json!({"shadow": "false"}), "shadow"),
    ] {
        let error = try_render("karpenter", &values).err().unwrap_or_else(|| panic!("{values} was accepted"));
        assert!(error.contains(expected), "{values}: {error}");
    }
}

#[test]
#[ignore = "needs helm"]
fn every_feature_of_karpenters_but_dra_can_be_turned_on() {
    let gates = json!({
        "capacityBuffer": true, "nodeOverlay": true, "nodeRepair": "true", "spotToSpotConsolidation": true,
        "staticCapacity": true, "reservedCapacity": null,
    });
    let settings = json!({"featureGates": gates, "minValuesPolicy": "BestEffort", "enableZonalShift": true});
    let chart = render(json!({"settings": settings}));
    assert_eq!(
        ["FEATURE_GATES", "MIN_VALUES_POLICY", "ENABLE_ZONAL_SHIFT"].map(|name| chart.variables()[name]),
        [
            "CapacityBuffer=true,NodeOverlay=true,NodeRepair=true,SpotToSpotConsolidation=true,StaticCapacity=true",
            "BestEffort",
            "true"
        ]
    );
    assert_eq!(chart.warnings, [""; 0]);
}

#[test]
#[ignore = "needs helm"]
fn what_karpenter_would_pass_over_changes_nothing_and_is_named_in_a_warning() {
    let env = |name: &str, value: &str| json!({"controller": {"env": [{"name": name, "value": value}]}});
    let plain = render(json!({}));
    for (values, warning, absent) in [
        (json!({"webhook": {"enabled": false}}), "webhook has no effect", None),
        (json!({"two\nlines": 1}), "two\\nlines has no effect", None),
        (json!({"controller": {"logLevel": "debug"}}), "controller.logLevel has no effect", None),
        (json!({"podDisruptionBudget": {"minAvailable": 1}}), "podDisruptionBudget.minAvailable has no effect", None),
        (json!({"settings": {"aws": {"clusterName": "old"}}}), "settings.aws has no effect", None),
        (json!({"settings": {"featureGates": {"drift": {"on": 1}}}}), "featureGates.drift has no effect", None),
        (json!({"settings": {"featureGates": {"NodeRepair": true}}}), "mean settings.featureGates.nodeRepair?", None),
        (json!({"terminationGracePeriodSeconds": 0}), "terminationGracePeriodSeconds: 0 gives the default", None),
        (json!({"settings": {"ignoreDRARequests": false}}), "false has no effect", Some("IGNORE_DRA_REQUESTS")),
        (
            json!({"settings": {"vmMemoryOverheadPercent": 0}}),
            "0 gives the default",
            Some("VM_MEMORY_OVERHEAD_PERCENT"),
        ),
        (json!({"settings": {"batchMaxDuration": 30}}), "is not a duration", Some("BATCH_MAX_DURATION")),
        (json!({"settings": {"isolatedVPC": "on"}}), "ISOLATED_VPC=\"on\" is not true or false", None),
        (env("KUBE_CLIENT_QPS", "1.5"), "is not a whole number", None),
    ] {
        let (chart, mut expected) = (render(values.clone()), plain.pod().clone());
        expected["containers"][0]["env"].as_array_mut().unwrap().retain(|it| it["name"].as_str() != absent);
        assert_eq!(chart.pod(), &expected, "{values}");
        assert!(matches!(&chart.warnings[..], [only] if only.contains(warning)), "{values}: {:?}", chart.warnings);
    }
}

#[test]
#[ignore = "needs helm"]
fn keys_that_are_read_get_no_warning() {
    let defaults = std::fs::read_to_string(format!("{CHART}/values.yaml")).unwrap();
    let mut values: Value = serde_saphyr::from_str(&defaults).unwrap();
    values["global"] = json!({"fromAParentChart": true});
    values["cluster"] = json!("mine");
    values["settings"]["clusterName"] = json!("{{ .Values.cluster }}");
    values["initContainers"] = json!({});
    values["terminationGracePeriodSeconds"] = json!(5);
    values["serviceMonitor"]["sampleLimit"] = json!(5);
    let chart = render(values);
    assert_eq!(chart.variables()["CLUSTER_NAME"], "mine");
    assert_eq!(chart.warnings, [""; 0]);
}

#[test]
#[ignore = "needs helm"]
fn a_pin_of_karpenters_image_is_called_that() {
    let warnings = |image: Value| render(json!({"controller": {"image": image}})).warnings.join("\n");
    assert!(warnings(json!({"repository": "mirror.example/karpenter/controller"})).contains("pins Karpenter's image"));
    for pin in [json!({"tag": "1.14.1"}), json!({"tag": 1.5}), json!({"digest": "sha256:0"})] {
        assert!(warnings(pin).contains("If the tag or digest is that of Karpenter's image"));
    }
    assert_eq!(warnings(json!({"repository": "mirror.example/karpenter/tenon", "tag": env!("CARGO_PKG_VERSION")})), "");
}

#[test]
#[ignore = "needs helm"]
fn the_warnings_are_in_the_releases_notes_too() {
    let home = tempfile::tempdir().unwrap();
    let mut helm = tool("helm", home.path());
    helm.args(["install", "karpenter", CHART, "--dry-run=client", "--set=settings.clusterName=demo,logConfig=1"]);
    let output = run(&mut helm, "").unwrap();
    assert!(output.split_once("\nNOTES:").unwrap().1.contains("\nWARNING: logConfig has no effect"));
}

/// Terraform's `set` blocks and `--set-string` write them so.
#[test]
#[ignore = "needs helm"]
fn numbers_and_switches_may_be_strings() {
    let chart = render(json!({
        "replicas": "3", "revisionHistoryLimit": "4", "terminationGracePeriodSeconds": "0", "hostNetwork": "true",
        "serviceAccount": {"create": "true"}, "serviceMonitor": {"enabled": "true", "sampleLimit": "6"},
    }));
    let deployment = &chart.only("Deployment")["spec"];
    assert_eq!([&deployment["replicas"], &deployment["revisionHistoryLimit"]], [3, 4]);
    assert_eq!(chart.pod()["terminationGracePeriodSeconds"], 0);
    assert_eq!(chart.pod()["hostNetwork"], true);
    assert_eq!(chart.pod()["serviceAccountName"], chart.only("ServiceAccount")["metadata"]["name"]);
    assert_eq!(chart.only("ServiceMonitor")["spec"]["sampleLimit"], 6);
}

#[test]
#[ignore = "needs helm"]
fn a_users_variable_follows_those_that_it_may_refer_to() {
    let given =
        [("ZONE", "1"), ("BATCH_IDLE_DURATION", "$(ZONE)s"), ("LEADER_ELECTION_NAMESPACE", "$(SYSTEM_NAMESPACE)")];
    let env = given.map(|(name, value)| json!({"name": name, "value": value}));
    let chart = render(json!({"controller": {"env": env}}));
    assert!(items(&chart.pod()["containers"][0]["env"]).ends_with(&env));
    assert_eq!(chart.variables()["SYSTEM_NAMESPACE"], "scaling");
    assert!(chart.rights().contains("create leases scaling"));
}

#[test]
#[ignore = "needs helm"]
fn the_dashboard_and_the_alerts_are_installed_on_request_with_their_own_templates_intact() {
    assert!(render(json!({})).objects.iter().all(|it| it["kind"] != "ConfigMap" && it["kind"] != "PrometheusRule"));
    let file = |name| std::fs::read_to_string(format!("{}/files/{name}", crate::tools::CHART)).unwrap();
    let alerts: Value = serde_saphyr::from_str(&file("alerts.yaml")).unwrap();
    for (shadow, group) in [(false, 0), (true, 1)] {
        let on = json!({"enabled": true});
        let values = json!({"grafanaDashboard": on, "prometheusRule": on, "shadow": shadow});
        let chart = super::try_render("tenon-shadow", &values).unwrap();
        assert_eq!(chart.only("ConfigMap")["data"]["tenon.json"], file("dashboard.json"));
        assert_eq!(chart.only("ConfigMap")["metadata"]["labels"]["grafana_dashboard"], "1");
        assert_eq!(chart.only("PrometheusRule")["spec"]["groups"], json!([alerts["groups"][group]]));
    }
}
