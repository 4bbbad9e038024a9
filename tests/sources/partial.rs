//! Input that tells only a part: patches, workloads that an autoscaler counts, and dumps with kinds left out.

use serde_json::{Value, json};

use crate::{CLUSTER, DUMP, answer, dumped_objects, folder_of, lines, run};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: web, resources: {requests: {cpu: 250m, memory: 256Mi}}}]}
";

fn web_patch(spec: &str) -> String {
    format!("apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web, namespace: shop}}\nspec: {spec}\n")
}

fn scaler(version: &str, least: u32, most: u32) -> Value {
    json!({
        "apiVersion": format!("autoscaling/{version}"), "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "any", "namespace": "shop"},
        "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": least, "maxReplicas": most},
    })
}

fn warnings(answer: &Value) -> String {
    answer["warnings"].to_string()
}

#[test]
fn a_patch_never_takes_the_place_of_its_object() {
    for (spec, field) in [
        ("{replicas: 5}", "spec.selector"),
        ("{selector: {}, template: {spec: {nodeSelector: {a: b}}}}", "spec.template.spec.containers"),
        ("{selector: {}, template: {spec: {containers: [{name: main}]}}}", "spec.template.spec.containers[0].image"),
    ] {
        let patch = web_patch(spec);
        let says = |file: &str, error: String| {
            let cause = format!("{file}: Deployment shop/web: {field} is missing");
            assert!(error.contains(&cause) && error.contains("kustomize build"), "{error}");
        };
        for name in ["a-patch.yaml", "z-patch.yaml"] {
            let folder = folder_of(&[("deployment.yaml", WEB), (name, &patch)]);
            says(name, run(&format!("plan -f {}", folder.path().display()), &[], "").unwrap_err());
            let error = tenon_api::manifests::load(&[folder.path().to_owned()]).unwrap_err();
            says(name, error.to_string());
        }
        says("standard input", run(&format!("plan -f {DUMP} --change -"), &[], &patch).unwrap_err());
    }
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 2}}";
    let error = run(&format!("plan -f {DUMP} -n shop --change -"), &[], budget).unwrap_err();
    assert!(error.contains("PodDisruptionBudget web: spec.selector is missing"), "{error}");
}

#[test]
fn a_patch_with_no_object_and_a_kustomization_that_would_change_its_files_are_warned_of() {
    let told = |kustomization: &str, manifest: &str| {
        let folder = folder_of(&[("kustomization.yaml", kustomization), ("web.yaml", manifest)]);
        warnings(&answer(&format!("plan -f {}", folder.path().display()), ""))
    };
    assert_eq!(told("resources: [web.yaml]", WEB), "[]");
    let both = told("resources: [../base]\npatches: [{path: web.yaml}]", &web_patch("{replicas: 2}"));
    assert!(both.contains("does not apply its patches") && both.contains("looks like a patch"), "{both}");
}

#[test]
fn an_autoscaler_bounds_the_replicas_of_its_workload() {
    let mut busy = scaler("v2", 3, 9);
    busy["status"] = json!({"desiredReplicas": 7});
    for (replicas, scaler, pods) in [
        ("", scaler("v2", 3, 9), 3),
        ("", scaler("v1", 4, 9), 4),
        ("", busy, 7),
        ("  replicas: 5", scaler("v2", 3, 9), 5),
        ("  replicas: 12", scaler("v2", 3, 9), 9),
        ("  replicas: 0", scaler("v2", 3, 9), 0),
    ] {
        let saved = lines(&run("snapshot - -f -", &[], &format!("{scaler}\n---{WEB}{replicas}")).unwrap());
        assert_eq!(saved.iter().filter(|line| line["kind"] == "Pod").count(), pods, "{replicas} {scaler}");
    }
    let changed = |least| answer(&format!("plan -f {DUMP} --change -"), &scaler("v2", least, 99).to_string());
    let (same, raised) = (changed(1), changed(60));
    assert!(!warnings(&same).contains("Autoscaler") && warnings(&raised).contains("60 for Deployment shop/web"));
    assert!(raised["after"]["usdPerMonth"].as_f64() > same["after"]["usdPerMonth"].as_f64());
    let error = run("plan -f -", &[], &scaler("v2", 1, 2).to_string().replace("maxR", "maximumR")).unwrap_err();
    assert!(error.contains("HorizontalPodAutoscaler") && error.contains("maxReplicas"), "{error}");
}

#[test]
fn an_autoscaler_in_the_files_bounds_a_workload_of_the_change_unless_that_has_its_own() {
    let folder =
        folder_of(&[("web.yaml", &format!("{WEB}  replicas: 5")), ("hpa.json", &scaler("v2", 5, 9).to_string())]);
    let told = |change: String| warnings(&answer(&format!("plan -f {} --change -", folder.path().display()), &change));
    assert!(told(format!("{WEB}  replicas: 1")).contains("5 for Deployment shop/web"));
    assert!(told(format!("{WEB}  replicas: 20")).contains("9 for Deployment shop/web"));
    assert_eq!(told(format!("{}\n---{WEB}  replicas: 1", scaler("v2", 1, 9))), "[]");
}

#[test]
fn what_a_dump_lacks_is_said_in_every_form_of_the_answer() {
    let mut objects = dumped_objects();
    objects.retain(|object| !["Pod", "Deployment", "PodDisruptionBudget"].iter().any(|kind| object["kind"] == *kind));
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let folder = folder_of(&[]);
    let page = folder.path().join("plan.html");
    let text = run(&format!("plan -f - --html {}", page.display()), &[], &dump).unwrap();
    let snapshot = run("snapshot - -f -", &[], &dump).unwrap();
    let forms = [
        text,
        std::fs::read_to_string(page).unwrap(),
        warnings(&answer("plan -f -", &dump)),
        warnings(&answer("explain nodes -f -", &snapshot)),
    ];
    for form in forms {
        for lack in ["nodes but no pods", "no PodDisruptionBudget", "no DaemonSet"] {
            assert_eq!(form.matches(lack).count(), 1, "{lack}: {form}");
        }
    }
    assert!(warnings(&answer(&format!("explain nodes -f {DUMP}"), "")).contains("only one namespace"));
    assert_eq!(warnings(&answer(&format!("explain nodes -f {CLUSTER}"), "")), "[]");
}
