//! The page of `tenon plan --html` in headless Chromium, which is `chromium` on the PATH unless `CHROMIUM` names another.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tools::{items, run};

const HOSTILE: &str = r#""'><img src=x onerror="top.hit=1"></script></style><script>top.hit=1</script>&amp;"#;

/// Opens the page in a frame, and gives `act` its document as `page`, and what it needs to use the controls.
const HARNESS: &str = r#"<!doctype html><meta charset="utf-8"><pre id="answer"></pre>
<iframe src="plan.html" sandbox="allow-same-origin SANDBOX" style="width: WIDTHpx; height: 900px"></iframe>
<script>onload = () => {
  const page = frames[0].document;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((element) => element.textContent);
  const rows = (field) => all('#groups tbody tr').map((row) => row.dataset[field]);
  const set = (id, value) => {
    page.getElementById(id).value = value;
    page.getElementById(id).dispatchEvent(new Event('input', {bubbles: true}));
  };
  const act = () => { ACT };
  let answer;
  try { answer = act(); } catch (error) { answer = String(error); }
  document.getElementById('answer').textContent = btoa(unescape(encodeURIComponent(JSON.stringify(answer))));
}</script>"#;

struct Report {
    folder: TempDir,
    plan: Value,
}

impl Report {
    fn of(path: &str, input: &str) -> Self {
        let folder = TempDir::with_prefix("tenon-report-").unwrap();
        let mut tenon = Command::new(env!("CARGO_BIN_EXE_tenon"));
        tenon.env_clear().current_dir(env!("CARGO_MANIFEST_DIR"));
        tenon.args(["plan", "--offline", "--rounds=1", "-o", "json", "-f", path, "--html"]);
        let plan = run(tenon.arg(folder.path().join("plan.html")), input).unwrap();
        Self { folder, plan: serde_json::from_str(&plan).unwrap() }
    }

    fn ask(&self, has_scripts: bool, width: u32, act: &str) -> Value {
        let harness = HARNESS.replace("SANDBOX", if has_scripts { "allow-scripts" } else { "" });
        let path = self.folder.path().join("harness.html");
        std::fs::write(&path, harness.replace("WIDTH", &width.to_string()).replace("ACT", act)).unwrap();
        let dom = chromium(&path);
        let answer = dom.split_once(r#"<pre id="answer">"#).unwrap().1.split_once('<').unwrap().0;
        serde_json::from_slice(&base64::Engine::decode(&base64::prelude::BASE64_STANDARD, answer).unwrap()).unwrap()
    }
}

fn chromium(page: &Path) -> String {
    let profile = TempDir::new().unwrap();
    let mut command = Command::new(std::env::var_os("CHROMIUM").unwrap_or_else(|| "chromium".into()));
    command.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    command.args(["--disable-background-networking", "--disable-component-update", "--allow-file-access-from-files"]);
    // It does not start as root with its sandbox.
    command.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    command.arg(format!("--user-data-dir={}", profile.path().display()));
    run(command.arg("--dump-dom").arg(format!("file://{}", page.display())), "").unwrap()
}

/// The dump of tests/data with its node and a protected pod so many times over, all named with `mark`.
fn fleet(nodes: usize, mark: &str) -> String {
    let dump: Value = serde_saphyr::from_str(include_str!("../data/dump.yaml")).unwrap();
    let first = |kind| items(&dump["items"]).iter().find(|object| object["kind"] == kind).unwrap();
    let mut objects = vec![first("EC2NodeClass").clone(), first("NodePool").clone()];
    for index in 0..nodes {
        let (name, id) = (format!("node-{index}{mark}"), format!("aws:///us-east-1a/i-{index}"));
        let labels = json!({
            "node.kubernetes.io/instance-type": if index % 4 == 0 { "m5.large" } else { "m5.4xlarge" },
            "topology.kubernetes.io/zone": format!("us-east-1a{mark}"),
        });
        let containers = json!([{"name": "main", "resources": {"requests": {"cpu": format!("{}m", 100 + index)}}}]);
        let protected = json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}});
        for (kind, patch) in [
            ("NodeClaim", json!({"metadata": {"labels": labels}, "status": {"nodeName": name, "providerID": id}})),
            ("Node", json!({"metadata": {"labels": labels}, "spec": {"providerID": id}})),
            ("Pod", json!({"metadata": protected, "spec": {"nodeName": name, "containers": containers}})),
        ] {
            let mut object = first(kind).clone();
            json_patch::merge(&mut object, &patch);
            json_patch::merge(&mut object, &json!({"metadata": {"name": name, "uid": format!("{kind}-{index}")}}));
            objects.push(object);
        }
    }
    objects.iter().map(|object| format!("{object}\n")).collect()
}

fn dollars(text: &Value) -> f64 {
    text.as_str().unwrap().replace(['$', ','], "").parse().unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn without_scripts_the_page_shows_the_plans_figures_and_draws_each_node_to_scale() {
    let report = Report::of("examples/running-cluster", "");
    let act = r#"return {
        bills: texts('#before, #after'), pools: texts('#pools tbody th'), blockers: all('#blockers tbody tr').length,
        hasControls: page.getElementById('controls').checkVisibility(), links: all('[src], [href]:not([href^="\#"])').length,
        drawn: Object.fromEntries(all('#groups tbody tr').filter((row) => row.checkVisibility()).map((row) =>
            [row.dataset.name, row.querySelector('.bar').style.getPropertyValue('--w')])),
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    };"#;
    let (seen, plan) = (report.ask(false, 400, act), &report.plan);
    for (text, bill) in items(&seen["bills"]).iter().zip(["before", "after"]) {
        assert_eq!(dollars(text), plan[bill]["usdPerMonth"].as_f64().unwrap().round());
    }
    assert_eq!(items(&seen["pools"]).len(), items(&plan["pools"]).len());
    assert!(seen["blockers"] == items(&plan["blockers"]).len() && seen["blockers"] != 0, "{seen}");
    assert_eq!((&seen["hasControls"], &seen["links"], &seen["overflow"]), (&json!(false), &json!(0), &json!(0)));
    let width = |node: &Value| {
        let requested = Some(&node["requestedBefore"]).filter(|it| !it.is_null()).unwrap_or(&node["requestedAfter"]);
        let share = requested["cpuMillis"].as_f64().unwrap() / node["allocatable"]["cpuMillis"].as_f64().unwrap();
        (node["name"].as_str().unwrap().to_owned(), format!("{:.1}%", 100.0 * share))
    };
    assert_eq!(seen["drawn"], items(&plan["nodes"]).iter().map(width).collect::<Value>());
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_names_stay_text() {
    let act = r#"set('group', 'zone'); return {
        isHit: 'hit' in top, elements: all('img, script, style').length, groups: texts('.group > summary > b'),
        node: texts('#groups tbody th')[0], blocker: texts('#blockers tbody th')[0],
    };"#;
    let seen = Report::of("-", &fleet(2, HOSTILE)).ask(true, 1200, act);
    assert_eq!((&seen["isHit"], &seen["elements"]), (&json!(false), &json!(2)), "{seen}");
    assert_eq!(seen["groups"], json!([format!("us-east-1a{HOSTILE}")]));
    assert!(["node", "blocker"].iter().all(|place| seen[place].as_str().unwrap().contains(HOSTILE)), "{seen}");
}

#[test]
#[ignore = "needs Chromium"]
fn two_thousand_nodes_start_folded_and_can_be_grouped_sorted_and_found() {
    let act = r#"const seen = {rows: rows('name').length, screens: page.documentElement.scrollHeight / 900};
        set('group', 'type');
        seen.groups = texts('.group > summary > :is(b, .quiet)');
        set('group', 'all'); set('order', 'cpu');
        seen.idlest = rows('name').slice(0, 2);
        set('order', 'name');
        seen.byName = rows('name').slice(9, 11);
        set('group', 'pool'); set('find', 'NODE-199 m5.large');
        seen.found = [rows('name'), texts('#count')[0], all('#groups tbody tr').every((row) => row.checkVisibility())];
        set('outcome', 'Removed');
        seen.removed = rows('name');
        return seen;"#;
    let mut seen = Report::of("-", &fleet(2000, "")).ask(true, 1200, act);
    assert!(seen["screens"].take().as_f64().is_some_and(|screens| screens < 2.0), "{seen}");
    let expected = json!({
        "rows": 2000, "screens": null, "groups": ["m5.4xlarge", "1,500 nodes", "m5.large", "500 nodes"],
        "idlest": ["node-0", "node-1"], "byName": ["node-9", "node-10"],
        "found": [["node-1992", "node-1996"], "2 of 2,000 nodes", true], "removed": [],
    });
    assert_eq!(seen, expected);
}
