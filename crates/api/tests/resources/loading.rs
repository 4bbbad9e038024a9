mod essentials;
mod streaming;

use std::fs;

use serde_json::{Value, json};
use tenon_api::manifests;

use crate::{load, patched, yaml};

fn namespace(name: &str) -> String {
    format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {name}\n")
}

fn pod(container: &str) -> String {
    format!("{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{containers: [{{name: a, {container}}}]}}}}")
}

fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect()
}

/// Text as the data of a kind that is not checked.
fn data(text: &str) -> Result<Value, String> {
    Ok(load(format!("apiVersion: example.com/v1\nkind: Thing\ndata: {text}\n"))?[0]["data"].clone())
}

#[test]
fn folders_are_read_in_order_and_files_whatever_their_names() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fs::create_dir_all(root.join("b/empty/.github")).unwrap();
    for file in ["b/empty/.github/ci.yml", "b/kustomization.yaml", "._a.yaml"] {
        fs::write(root.join(file), "no: object").unwrap();
    }
    for (file, name) in [("c.json", "c"), ("b/x.yml", "b"), ("a.yaml", "a"), ("notes.txt", "d")] {
        fs::write(root.join(file), namespace(name)).unwrap();
    }
    let loaded = manifests::load(&[root.to_owned(), root.join("notes.txt")]).unwrap();
    let sources: Vec<_> = loaded.iter().map(|one| one.source.strip_prefix(root.to_str().unwrap()).unwrap()).collect();
    assert_eq!(sources, ["/a.yaml", "/b/x.yml", "/c.json", "/notes.txt"]);

    let error = manifests::load(&[root.join("absent.yaml"), root.join("b/empty")]).unwrap_err().to_string();
    assert!(error.contains("absent.yaml: No such file") && error.contains("empty: the folder has no"), "{error}");
}

#[test]
fn documents_lists_and_json_are_all_read() {
    let text = format!(
        "# a comment\n---\n---\n{}--- # nothing\n# here\n---\n{}\n---\n{}\n---\n{}\n...\n",
        namespace("a"),
        "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Node, metadata: {name: b}}]}",
        "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"NodeList\",\n\t\"items\": [{\"metadata\": {\"name\": \"c\"}}]\n}",
        "{apiVersion: v1, kind: List, items: []}",
    );
    assert_eq!(names(&load(text).unwrap()), ["a", "b", "c"]);
    assert_eq!(load(""), Ok(Vec::new()));
    assert_eq!(data(r#""\ud83d\ude00\/""#), Ok(json!("😀/")));
}

#[test]
fn a_repeated_key_of_an_item_has_its_last_value_and_an_array_is_no_item() {
    let list = |item: &str| format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{item}]}}"#);
    let node = r#"{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}"#;
    for earlier in [r#""apiVersion": "v2""#, r#""kind": "Pod""#, r#""metadata": {"name": "b"}"#, r#""items": []"#] {
        for item in [node, &list(node)].into_iter().filter(|item| item.contains(&earlier[..6])) {
            let repeating = item.replacen('{', &format!("{{{earlier}, "), 1);
            assert_eq!(names(&load(list(&repeating)).unwrap()), ["a"], "{repeating}");
        }
    }
    assert!(load(list(r#"["v1", "List", {}, []]"#)).unwrap_err().contains("not a Kubernetes object"));
}

#[test]
fn files_from_windows_are_read() {
    let text = format!("\u{feff}{}---\n{}", namespace("a"), namespace("b")).replace('\n', "\r\n");
    assert_eq!(names(&load(&text).unwrap()), ["a", "b"]);
    assert_eq!(load(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), load(&text));
    assert_eq!(load(b"kind: \xff").unwrap_err(), "in.yaml: line 1: the file is not UTF-8 text");
}

#[test]
fn scalars_and_anchors_mean_what_they_do_to_kubectl() {
    let scalars = data("[yes, No, on, y, 'on', 010, 0x10, 1_000, 1e3, 2.0, 0.5, 1:30, 2026-01-01, ~]");
    let expected = json!([true, false, true, true, "on", 8, 16, 1000, 1000, 2, 0.5, "1:30", "2026-01-01", null]);
    assert_eq!(scalars, Ok(expected));
    let merged = data("[&base {a: 1, b: 2}, {<<: *base, b: 3}, {80: a, k: 1, k: 2}]");
    assert_eq!(merged, Ok(json!([{"a": 1, "b": 2}, {"a": 1, "b": 3}, {"80": "a", "k": 2}])));
    let error = load(namespace("a") + "  labels: {spot: yes}").unwrap_err();
    assert!(error.starts_with("in.yaml: Namespace a: metadata.labels.spot: invalid type: boolean"), "{error}");
}

#[test]
fn quantities_may_be_bare_numbers_and_come_back_as_text() {
    let loaded = load(pod("resources: {requests: {cpu: 0.5, memory: 1e9}, limits: {cpu: 1}}, env: null")).unwrap();
    let expected = "{name: a, resources: {requests: {cpu: '0.5', memory: '1000000000'}, limits: {cpu: '1'}}}";
    assert_eq!(loaded[0]["spec"]["containers"][0], yaml(expected));
    assert_eq!(loaded[0]["metadata"]["namespace"], "default");
}

#[test]
fn a_wrong_built_in_object_gives_the_file_the_object_and_the_field() {
    for (container, fault) in [
        ("resources: {requests: {memory: 1GB}}", "resources.requests.memory: \"1GB\" is not a quantity"),
        ("resources: {limits: {cpu: -1}}", "resources.limits.cpu: -1 is negative"),
        ("resources: {request: {cpu: 1}}", "resources.request: unknown field"),
        ("ports: [{containerPort: http}]", "ports[0].containerPort: invalid type"),
    ] {
        let error = load(pod(container)).unwrap_err();
        assert!(error.starts_with(&format!("in.yaml: Pod web: spec.containers[0].{fault}")), "{error}");
    }
}

#[test]
fn an_unknown_field_comes_with_a_suggestion() {
    for (kind, at, patch, advice) in [
        ("NodePool", "spec", "{wieght: 1}", "spec.wieght: unknown field: did you mean weight?"),
        ("NodePool", "spec", "{expireAfter: 1h}", "did you mean spec.template.spec.expireAfter?"),
        ("NodePool", "spec.template.spec", "{kubelet: {}}", "the fields here are expireAfter, nodeClassRef,"),
        ("NodePool", "spec.template.spec", "{taints: [{key: a, efect: x}]}", "taints[0].efect: unknown field: did you"),
        ("NodePool", "metadata", "{lables: {}}", "did you mean labels?"),
        ("NodeOverlay", "spec", "{priceAdjustmnet: '1'}", "did you mean priceAdjustment?"),
        ("CapacityBuffer", "spec", "{replica: 1}", "did you mean replicas?"),
        ("EC2NodeClass", "spec", "{user_data: a}", "did you mean userData?"),
    ] {
        let error = load(patched(kind, at, yaml(patch)).to_string()).unwrap_err();
        assert!(error.contains(advice), "{error}");
    }
    let error = load(pod("nodeSelector: {a: b}")).unwrap_err();
    assert!(error.ends_with("did you mean spec.nodeSelector?"), "{error}");
}

#[test]
fn a_field_of_a_later_kubernetes_is_a_warning_in_a_manifest_and_nothing_in_a_dump() {
    let warnings = |text: String| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        manifests::load(&[file.path().to_owned()]).unwrap().remove(0).warnings
    };
    let stored = |text: String| text.replace("name: web", "name: web, uid: u, resourceVersion: '1', shard: 3");
    let (newer, slip) = (pod("restartPolicyRules: []"), pod("resoures: {}"));
    assert!(
        warnings(newer.clone())[0].ends_with("restartPolicyRules: Kubernetes 1.33 has no such field, so it is ignored")
    );
    assert_eq!(warnings(stored(newer)), [""; 0]);
    assert!(warnings(stored(slip))[0].ends_with("did you mean resources?"));
}

#[test]
fn a_dumped_pool_may_have_a_newer_status_but_no_unknown_field_in_its_spec() {
    let dumped = |more: &str| {
        let patch = format!("{{metadata: {{uid: u, resourceVersion: '1'}}, status: {{novel: 1}}, {more}}}");
        load(patched("NodePool", "", yaml(&patch)).to_string())
    };
    assert_eq!(dumped("").unwrap()[0]["status"]["novel"], 1);
    assert!(dumped("spec: {novel: 1}").unwrap_err().contains("spec.novel: unknown field"));
}

#[test]
fn every_bad_object_is_reported() {
    let pool = patched("NodePool", "", yaml("{metadata: {lables: {}}, spec: {weight: 0}}"));
    let documents = [&pool.to_string(), &namespace("fine"), &namespace("Upper"), "[1]", "{apiVersion: v1, kind: Pod}"];
    let error = load(documents.join("\n---\n")).unwrap_err();
    let starts = [
        "NodePool default: metadata.lables: unknown field",
        "NodePool default: spec.weight: 0 is less",
        "Namespace Upper: metadata.name: ",
        "document 4: this is not a Kubernetes object",
        "Pod in document 5: metadata.name: ",
    ];
    assert_eq!(error.lines().count(), starts.len(), "{error}");
    for (line, start) in error.lines().zip(starts) {
        assert!(line.starts_with(&format!("in.yaml: {start}")), "{line}");
    }
}

#[test]
fn a_near_miss_of_a_known_kind_names_the_cause() {
    for (api_version, kind, cause) in [
        ("karpenter.sh/v1beta1", "NodePool", "before Karpenter 1.0"),
        ("karpenter.sh/v1alpha5", "Provisioner", "before Karpenter 1.0"),
        ("karpenter.sh/v1", "EC2NodeClass", "served as karpenter.k8s.aws/v1"),
        ("karpenter.sh/v1", "Nodepool", "spelt NodePool"),
        ("karpenter.sh/v1", "NodePools", "no such kind"),
        ("apps/v1", "Deploymnet", "did you mean Deployment?"),
        ("karpenter.io/v1", "NodePool", "served as karpenter.sh/v1"),
        ("karpentre.sh/v1", "NodePool", "served as karpenter.sh/v1"),
        (" karpenter.sh/v1", "NodePool", "cannot have the character ' '"),
        ("v1", "Ｐod", "cannot have the character 'Ｐ'"),
        ("extensions/v1beta1", "Deployment", "served as apps/v1"),
        ("", "Pod", "apiVersion: every object needs"),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        let error = load(object.to_string()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn other_kinds_pass_through_untouched() {
    for (api_version, kind) in [("v1", "Service"), ("batch.volcano.sh/v1alpha1", "Job"), ("a.io/v1", "AllowList")] {
        let object = json!({"apiVersion": api_version, "kind": kind, "spec": {"a": null, "limits": {"cpu": "?"}}});
        assert_eq!(load(object.to_string()), Ok(vec![object]));
    }
}

#[test]
fn an_unrendered_template_is_recognised() {
    for text in [
        namespace("{{ .Values.name }}"),
        namespace("{{ include \"name\" . }}-a"),
        namespace("\"{{ .Values.name }}\""),
        format!("{{{{- if .Values.enabled }}}}\n{}{{{{- end }}}}\n", namespace("a")),
        namespace("a") + "  labels:\n    {{- toYaml .Values.labels | nindent 4 }}\n",
    ] {
        let error = load(&text).unwrap_err();
        assert!(error.contains("helm template"), "{text}: {error}");
    }
    let error = load(namespace("a") + " labels: [").unwrap_err();
    assert!(error.contains("line 5") && !error.contains("Helm"), "{error}");
}

#[test]
fn the_later_of_two_copies_wins() {
    let elsewhere = pod("image: other").replace("name: web", "name: web, namespace: b");
    let later = pod("image: new").replace("name: web", "name: web, namespace: default");
    let loaded = load([pod("image: old"), elsewhere, later].join("\n---\n")).unwrap();
    let images: Vec<_> = loaded.iter().map(|pod| &pod["spec"]["containers"][0]["image"]).collect();
    assert_eq!(images, ["new", "other"]);
}

#[test]
fn large_input_is_read_up_to_the_limits() {
    let many: Vec<_> = (0..2000).map(|n| namespace(&format!("n{n}"))).collect();
    assert_eq!(load(many.join("---\n")).unwrap().len(), 2000);
    let nested = |depth| data(&format!("{}{}", "[".repeat(depth), "]".repeat(depth)));
    assert!(nested(99).is_ok());
    assert!(nested(100).unwrap_err().contains("limit of 100 levels"));
    let error = nested(100_000).unwrap_err();
    assert!(error.contains("limit"), "{error}");
}

#[test]
fn input_past_the_limits_is_refused() {
    let levels: Vec<_> = (1..40).map(|n| format!("&a{n} [*a{0}, *a{0}]", n - 1)).collect();
    assert!(data(&format!("[&a0 x, {}]", levels.join(", "))).unwrap_err().contains("in anchors and aliases"));
    assert!(data(&format!("[&a {}{}]", "x".repeat(1 << 20), ", *a".repeat(200))).unwrap_err().contains("32 MiB with"));

    let class = patched("EC2NodeClass", "spec.userData", "x".repeat(3 << 20).into());
    assert!(load(class.to_string()).unwrap_err().contains("limit of 3 MiB"));

    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(17 << 30).unwrap();
    assert!(manifests::load(&[file.path().to_owned()]).unwrap_err().to_string().contains("limit of 16 GiB"));
    file.as_file().set_len(1 << 30).unwrap();
    assert!(manifests::load(&[file.path().to_owned()]).unwrap_err().to_string().contains("limit of 32 MiB"));
    let deep = format!("{{\"data\": {}", "[".repeat(100_000));
    assert!(load(deep).unwrap_err().contains("limit of 100 levels"));

    let faults = load([namespace("Upper").as_str(); 500].join("---\n")).unwrap_err();
    assert!(faults.lines().count() == 51 && faults.ends_with("and more"), "{faults}");
}
