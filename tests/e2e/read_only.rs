//! Shadow mode and the commands write nothing, by the API server's audit log.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::release;
use crate::tools::{CHART, eventually, run, tool};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
const INSTALL: &str = concat!(
    "install tenon-shadow tenon-",
    env!("CARGO_PKG_VERSION"),
    ".tgz --namespace kube-system --skip-crds --set settings.clusterName=demo --set shadow=true --wait"
);

/// Every request but a read, allowed or not. It fails if the account has read nothing, as the log is then no witness.
fn writes_of(plane: &ControlPlane, account: &str) -> BTreeSet<String> {
    let requests = plane.requests_of(&format!("system:serviceaccount:kube-system:{account}"));
    assert!(requests.iter().any(|it| it["verb"] == "list" && it["objectRef"]["resource"] == "nodepools"), "{account}");
    let writes = requests.iter().filter(|it| !["get", "list", "watch"].contains(&it["verb"].as_str().unwrap()));
    writes.map(|it| format!("{} {}", it["verb"], it["objectRef"]["resource"]).replace('"', "")).collect()
}

#[test]
#[ignore = "needs a control plane"]
fn shadow_mode_and_the_commands_write_nothing() {
    let plane = ControlPlane::start();
    plane.kubectl(&format!("create --filename={CHART}/crds"));
    plane.kubectl("wait --for=condition=Established crds --all");
    plane.kubectl(&format!("apply --filename={EXAMPLES}/quickstart"));
    shadow_mode_says_what_it_would_launch(&plane);

    // With every right, so that only the commands themselves keep from writing.
    plane.kubectl("create serviceaccount operator --namespace=kube-system");
    plane.kubectl(
        "create clusterrolebinding operator --clusterrole=cluster-admin --serviceaccount=kube-system:operator",
    );
    let operator = release::kubeconfig_of(&plane, "operator");
    let tenon = |words: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenon"));
        command.env_clear().current_dir(plane.folder()).args(words.split_whitespace());
        run(command.arg("--offline").arg("--kubeconfig").arg(&operator), "").unwrap()
    };
    let pod = &plane.list("pods --namespace=default --selector=app=web")[0]["metadata"]["name"];
    assert!(tenon(&format!("explain pod default/{}", pod.as_str().unwrap())).contains("would launch a node"));
    assert!(tenon(&format!("explain node {}", release::SYSTEM_NODE)).contains("something else launched it"));
    assert!(tenon("explain nodes").contains("0 nodes"));
    let plan: Value = serde_json::from_str(&tenon(&format!("plan -o json --change {EXAMPLES}/mixed-fleet"))).unwrap();
    assert_eq!(plan["hasChanges"], true);
    tenon("snapshot cluster.json");
    assert!(plane.folder().join("cluster.json").exists());

    assert_eq!([writes_of(&plane, "tenon-shadow"), writes_of(&plane, "operator")], [BTreeSet::new(), BTreeSet::new()]);
    the_log_shows_a_write_whether_it_is_allowed_or_not(&plane);
}

fn shadow_mode_says_what_it_would_launch(plane: &ControlPlane) {
    let mut shadow = release::install_with(plane, INSTALL, &json!({"cloud": "simulated"}));
    let action = eventually("an action", || shadow.log().into_iter().find(|line| line["message"] == "would act"));
    assert_eq!(action["reason"], "Pending");
    let launches = |metrics: &String| metrics.contains(r#"tenon_shadow_actions{reason="Pending"}"#);
    let metrics = eventually("its metrics", || shadow.get("metrics", "/metrics").filter(launches));
    assert!(!metrics.contains("karpenter_"), "{metrics}");
    assert!(shadow.terminate().success());
    assert_eq!(plane.list("nodeclaims"), [] as [Value; 0]);
    let requests = plane.requests_of("system:serviceaccount:kube-system:tenon-shadow");
    let forbidden = requests.iter().find(|request| request["responseStatus"]["code"] == 403);
    assert_eq!(forbidden, None, "its role lets it read all that it needs");
}

fn the_log_shows_a_write_whether_it_is_allowed_or_not(plane: &ControlPlane) {
    for (account, is_allowed) in [("operator", true), ("tenon-shadow", false)] {
        let mut kubectl = tool("kubectl", plane.folder());
        kubectl.arg("--kubeconfig").arg(release::kubeconfig_of(plane, account));
        assert_eq!(run(kubectl.args(["create", "configmap", account]), "").is_ok(), is_allowed);
        let writes =
            eventually("the write to be logged", || Some(writes_of(plane, account)).filter(|it| !it.is_empty()));
        assert_eq!(writes, ["create configmaps".to_owned()].into());
    }
}
