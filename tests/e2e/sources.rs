//! Reading a real API server, with the role that docs/files.md gives.

use std::process::Command;

use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::tools::{CHART, run};

/// More than one page.
const PODS: usize = 510;

fn snapshot(plane: &ControlPlane, flags: &str, input: &str) -> Result<Vec<Value>, String> {
    let mut tenon = Command::new(env!("CARGO_BIN_EXE_tenon"));
    tenon.env_clear().env("KUBECONFIG", plane.folder().join("kubeconfig"));
    let text = run(tenon.args(["snapshot", "-", "--offline"]).args(flags.split(' ')), input)?;
    Ok(text.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

/// Without what the controllers and the scheduler go on writing.
fn specs(lines: &[Value]) -> Vec<Value> {
    let of_interest =
        lines.iter().filter(|line| ["Pod", "NodePool", "EC2NodeClass"].iter().any(|it| line["kind"] == *it));
    of_interest.map(|object| json!([object["metadata"]["uid"], object["spec"]])).collect()
}

#[test]
#[ignore = "needs the control plane"]
fn a_cluster_reads_the_same_live_with_the_documented_role_as_from_kubectls_dumps() {
    let plane = ControlPlane::start();
    let error = snapshot(&plane, "--as ann", "").unwrap_err();
    assert!(error.contains("needs the right to list"), "{error}");
    let page = include_str!("../../docs/files.md");
    let role = page.split("```yaml\n").find(|block| block.contains("kind: ClusterRole")).unwrap();
    plane.try_kubectl("apply --filename=-", role.split("```").next().unwrap()).unwrap();
    plane.kubectl("create clusterrolebinding ann --clusterrole=tenon-reader --user=ann");
    let bare = crate::tools::eventually("the role to count", || snapshot(&plane, "--as ann", "").ok());
    assert!(bare[0]["warnings"][0].as_str().unwrap().contains("no CRD for ec2nodeclasses, nodeclaims, nodepools"));

    plane.kubectl(&format!("create --filename={CHART}/crds"));
    plane.kubectl("wait --for=condition=Established crd --all");
    plane.try_kubectl("apply --filename=-", include_str!("../../examples/quickstart/nodes.yaml")).unwrap();
    crate::tools::eventually("the service account", || plane.try_kubectl("get serviceaccount default", "").ok());
    let pod = |index| {
        let container = json!({"name": "a", "image": "canary", "env": [{"name": "A", "value": "canary"}]});
        let spec = json!({"containers": [container], "schedulingGates": [{"name": "never"}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("pod-{index}")}, "spec": spec})
    };
    let pods = json!({"apiVersion": "v1", "kind": "List", "items": (0..PODS).map(pod).collect::<Value>()});
    plane.try_kubectl("create --validate=false --filename=-", &pods.to_string()).unwrap();

    let live = snapshot(&plane, "--as ann", "").unwrap();
    assert_eq!((specs(&live).len(), &live[0]["warnings"]), (PODS + 2, &json!([])));
    assert!(!Value::from(live.clone()).to_string().contains("canary"));
    for form in ["yaml", "json"] {
        let dump = plane.kubectl(&format!("get pods,nodepools,ec2nodeclasses -A --show-managed-fields -o {form}"));
        assert!(specs(&snapshot(&plane, "-f -", &dump).unwrap()) == specs(&live), "{form}");
    }
}
