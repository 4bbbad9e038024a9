//! Against a stand-in for the API server on loopback, which serves the dump one object a page.

use std::collections::BTreeMap;
use std::future::IntoFuture;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};
use tempfile::TempDir;
use tenon_api::manifests::KINDS;
use tokio::runtime::Runtime;

use crate::{dumped_objects, lines, run, saved_dump};

/// The answers that take the place of the next ones to requests whose address contains the key. 0 never answers.
type Faults = BTreeMap<&'static str, Vec<u16>>;

struct Server {
    requests: Arc<Mutex<Vec<(Method, String, HeaderMap)>>>,
    folder: TempDir,
    _runtime: Runtime,
}

fn answer(uri: &Uri) -> Value {
    let Some(kind) = KINDS.iter().find(|kind| uri.path().ends_with(&format!("/{}", kind.plural))) else {
        let rest = ["buildDate", "compiler", "gitCommit", "gitTreeState", "gitVersion", "goVersion", "platform"];
        return rest.map(|field| (field, "")).into_iter().chain([("major", "1"), ("minor", "34+")]).collect();
    };
    let mut all = dumped_objects();
    all.retain(|object| object["kind"] == kind.name);
    let token = uri.query().unwrap().split('&').find_map(|pair| pair.strip_prefix("continue="));
    let first: usize = token.map_or(0, |token| token.parse().unwrap());
    let mut page: Vec<_> = all.iter().skip(first).take(1).cloned().collect();
    page.iter_mut().for_each(|item| json_patch::merge(item, &json!({"apiVersion": null, "kind": null})));
    let next = (first + 1 < all.len()).then(|| (first + 1).to_string());
    json!({"metadata": {"resourceVersion": "30", "continue": next}, "items": page})
}

impl Server {
    fn start(faults: impl Into<Faults>) -> Self {
        let (requests, faults) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(faults.into())));
        let record = requests.clone();
        let handler = move |method: Method, uri: Uri, headers: HeaderMap| async move {
            record.lock().unwrap().push((method, uri.to_string(), headers));
            let is_it = |(part, _): &(&&str, &mut Vec<u16>)| uri.to_string().contains(**part);
            let fault = faults.lock().unwrap().iter_mut().find(is_it).and_then(|(_, codes)| codes.pop());
            match fault {
                None => (StatusCode::OK, answer(&uri).to_string()),
                Some(0) => std::future::pending().await,
                Some(code) => {
                    let status = json!({"status": "Failure", "code": code, "message": "no", "reason": "No"});
                    (StatusCode::from_u16(code).unwrap(), status.to_string())
                }
            }
        };
        let (runtime, folder) = (Runtime::new().unwrap(), TempDir::new().unwrap());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());

        let credential = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "from-plugin"},
        });
        let exec =
            json!({"apiVersion": credential["apiVersion"], "command": "/bin/echo", "args": [credential.to_string()]});
        let cluster = |name| json!({"name": name, "cluster": {"server": format!("http://{address}/{name}")}});
        let context = |name| json!({"name": name, "context": {"cluster": name, "user": "plain", "namespace": "shop"}});
        let places =
            json!({"clusters": [cluster("one"), cluster("two")], "contexts": [context("one"), context("two")]});
        let users = json!([{"name": "plain", "user": {"token": "fixed"}}, {"name": "plugin", "user": {"exec": exec}}]);
        let mut whole = json!({"users": users, "current-context": "one"});
        std::fs::write(folder.path().join("users"), whole.to_string()).unwrap();
        std::fs::write(folder.path().join("places"), places.to_string()).unwrap();
        json_patch::merge(&mut whole, &places);
        std::fs::write(folder.path().join("whole"), whole.to_string()).unwrap();
        Self { requests, folder, _runtime: runtime }
    }

    fn path(&self, file: &str) -> String {
        self.folder.path().join(file).display().to_string()
    }

    fn run(&self, words: &str) -> Result<String, String> {
        run(words, &[("KUBECONFIG", &["absent", "places", "users"].map(|file| self.path(file)).join(":"))], "")
    }

    /// The cluster, the token and who is impersonated, which must be the same in all requests since the last call.
    fn caller(&self) -> String {
        let describe = |(method, uri, headers): (Method, String, HeaderMap)| {
            assert_eq!(method, Method::GET);
            let values = ["authorization", "impersonate-user", "impersonate-group"].map(|name| headers.get_all(name));
            let values = values.iter().flatten().map(|value| value.to_str().unwrap());
            uri.split('/').skip(1).take(1).chain(values).collect::<Vec<_>>().join(" ")
        };
        let mut all: Vec<_> = self.requests.lock().unwrap().drain(..).map(describe).collect();
        all.dedup();
        all.join(", ")
    }
}

fn uids(snapshot: &str) -> Vec<Value> {
    lines(snapshot).iter().map(|object| object["metadata"]["uid"].clone()).collect()
}

#[test]
fn every_page_is_read_through_expiry_and_passing_failures() {
    let server = Server::start([("continue=2", vec![410, 500]), ("/nodes", vec![429, 503])]);
    let snapshot = server.run("snapshot -").unwrap();
    assert_eq!(uids(&snapshot), uids(&saved_dump()));
    assert!(!snapshot.contains("canary"));
    assert_eq!(
        (&lines(&snapshot)[0]["kubernetesVersion"], &lines(&snapshot)[0]["warnings"]),
        (&json!("1.34"), &json!([]))
    );
}

#[test]
fn the_cluster_and_the_user_are_chosen_as_kubectl_chooses_them() {
    let server = Server::start([]);
    for (flags, caller) in [
        ("--context two", "two Bearer fixed"),
        ("--cluster two --user plugin", "two Bearer from-plugin"),
        ("--as ann --as-group a --as-group b", "one Bearer fixed ann a b"),
        (&format!("--kubeconfig {}", server.path("whole")), "one Bearer fixed"),
    ] {
        server.run(&format!("snapshot - {flags}")).unwrap();
        assert_eq!(server.caller(), caller);
    }
    for (flags, cause) in [
        ("--context three", "no context \"three\" (it has one, two)"),
        ("--user nobody", "no user \"nobody\" (it has plain, plugin)"),
        (&format!("--kubeconfig {}", server.path("places")), "no current context"),
        (&format!("--kubeconfig {}", server.path("absent")), "or read files with -f"),
        ("--context one -f -", "cannot be used with"),
    ] {
        let error = server.run(&format!("snapshot - {flags}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(server.caller(), "");
}

#[test]
fn a_pod_is_looked_for_in_the_contexts_namespace_and_workloads_are_not_listed_for_it() {
    let server = Server::start([]);
    assert!(server.run("explain pod hinted").unwrap().contains("shop/hinted"));
    assert!(server.run("explain pod hinted -n other").unwrap_err().contains("other/hinted"));
    assert!(server.requests.lock().unwrap().iter().all(|(_, uri, _)| !uri.contains("deployments")));
}

#[test]
fn a_kind_that_the_answer_can_do_without_is_a_warning_and_the_snapshot_keeps_it() {
    let absent = [("/nodeoverlays", vec![404]), ("/ec2nodeclasses", vec![404]), ("/poddisruptionbudgets", vec![403])];
    let snapshot = Server::start(absent).run("snapshot -").unwrap();
    let expected = json!([
        "the cluster has no CRD for ec2nodeclasses, so the answer is as if there were none",
        "the user may not list poddisruptionbudgets, so the answer is as if there were none",
    ]);
    assert_eq!(lines(&snapshot)[0]["warnings"], expected);
    assert_eq!(lines(&run("snapshot - -f -", &[], &snapshot).unwrap())[0]["warnings"], expected);
    let refused = Server::start([("/poddisruptionbudgets", vec![403])]).run("plan -o json").unwrap();
    assert_eq!(serde_json::from_str::<Value>(&refused).unwrap()["warnings"], json!([expected[1]]));
}

#[test]
fn a_cluster_that_cannot_be_read_is_an_error_with_its_cause() {
    for (part, codes, cause) in [
        ("/version", vec![401], "does not accept the credentials"),
        ("/version", vec![0], "no answer from the API server in 2s"),
        ("/nodes", vec![403], "needs the right to list nodes"),
        ("/nodes", vec![500; 3], "cannot list nodes: the API server answered with status 500"),
        ("/v1/nodepools", vec![404], "from before Karpenter 1.0"),
    ] {
        let timeout = if codes == [0] { "2s" } else { "0" };
        let error = Server::start([(part, codes)]).run(&format!("snapshot - --request-timeout {timeout}")).unwrap_err();
        assert!(error.contains("cannot read context one") && error.contains(cause), "{error}");
    }
}
