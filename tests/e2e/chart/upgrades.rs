//! What only an upgrade on a cluster can show.

use std::fs;

use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::tools::{CHART, name, run, tool};

/// The group, plural, kind, scope and version of each CRD in Karpenter's `karpenter-crd` chart.
const KARPENTERS_CRDS: [[&str; 5]; 5] = [
    ["autoscaling.x-k8s.io", "capacitybuffers", "CapacityBuffer", "Namespaced", "v1beta1"],
    ["karpenter.k8s.aws", "ec2nodeclasses", "EC2NodeClass", "Cluster", "v1"],
    ["karpenter.sh", "nodeclaims", "NodeClaim", "Cluster", "v1"],
    ["karpenter.sh", "nodeoverlays", "NodeOverlay", "Cluster", "v1alpha1"],
    ["karpenter.sh", "nodepools", "NodePool", "Cluster", "v1"],
];

fn helm(plane: &ControlPlane, words: &str, chart: &str) -> Result<String, String> {
    run(tool("helm", plane.folder()).args(words.split_whitespace()).arg(chart), "")
}

/// A chart in the plane's folder, named `karpenter-crd`, whose schemas take anything.
fn write_stand_in(plane: &ControlPlane) {
    let folder = plane.folder().join("karpenter-crd");
    fs::create_dir_all(folder.join("templates")).unwrap();
    fs::write(folder.join("Chart.yaml"), "{apiVersion: v2, name: karpenter-crd, version: 1.14.1}").unwrap();
    for [group, plural, kind, scope, version] in KARPENTERS_CRDS {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": scope, "names": {"plural": plural, "kind": kind},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        fs::write(folder.join(format!("templates/{plural}.yaml")), definition.to_string()).unwrap();
    }
}

#[test]
#[ignore = "needs a control plane"]
fn the_crd_chart_takes_over_karpenters_release_and_never_deletes_a_crd() {
    let plane = ControlPlane::start();
    let identities = || {
        let identity = |it: &Value| json!([name(it), it["metadata"]["uid"], it["metadata"]["deletionTimestamp"]]);
        plane.list("crds").iter().map(identity).collect::<Vec<_>>()
    };
    write_stand_in(&plane);
    helm(&plane, "install karpenter-crd --wait", "./karpenter-crd").unwrap();
    let before = identities();
    assert_eq!(before.len(), KARPENTERS_CRDS.len());

    helm(&plane, "upgrade karpenter-crd --set=additionalAnnotations.team=infra", &format!("{CHART}-crd")).unwrap();
    assert_eq!(identities(), before);
    for definition in plane.list("crds") {
        assert_eq!(definition["metadata"]["annotations"]["team"], "infra", "{}", name(&definition));
        assert!(definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].is_object());
    }

    helm(&plane, "uninstall", "karpenter-crd").unwrap();
    assert_eq!(identities(), before);
}

#[test]
#[ignore = "needs a control plane"]
fn a_controllers_release_never_becomes_a_shadow_nor_the_reverse() {
    let plane = ControlPlane::start();
    let upgrade = |release: &str, shadow: bool| {
        let values = format!("--set=settings.clusterName=demo,replicas=0,shadow={shadow}");
        helm(&plane, &format!("upgrade --install {release} --skip-crds {values}"), CHART)
    };
    for _install_then_upgrade in 0..2 {
        upgrade("scaler", false).unwrap();
        upgrade("trial", true).unwrap();
    }
    assert!(upgrade("scaler", true).unwrap_err().contains("would replace the controller"));
    assert!(upgrade("trial", false).unwrap_err().contains("is a shadow"));
}
