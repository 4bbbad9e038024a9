//! `tenon explain` and `tenon plan`, run as a user runs them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

const CLUSTER: &str = "examples/running-cluster";

/// `words` are split at spaces. The environment has no sign of AWS credentials.
fn tenon(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenon"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
    command.args(words.split_whitespace()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(command: &mut Command, input: &str) -> (i32, String, String) {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn printed(words: &str, input: &str) -> String {
    let (code, out, errors) = run(&mut tenon(words), input);
    assert_eq!((code, &*errors), (0, ""), "{words}");
    out
}

fn answer(words: &str, input: &str) -> Value {
    let answer: Value = serde_json::from_str(&printed(&format!("{words} -o json"), input)).unwrap();
    assert_eq!(answer["formatVersion"], 1);
    answer
}

fn example(file: &str) -> String {
    std::fs::read_to_string(format!("{}/{CLUSTER}/{file}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The example cluster as one stream, with each first text replaced by the second.
fn edited(edits: &[(&str, &str)]) -> String {
    let whole = ["pools", "nodes", "pods"].map(example).join("---\n");
    edits.iter().fold(whole, |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    })
}

fn rows(list: &Value, fields: &[&str]) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let row = |item: &Value| fields.iter().map(|field| cell(&item[field])).collect::<Vec<_>>().join(" ");
    list.as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

#[test]
fn a_plan_is_the_same_every_time_and_its_figures_add_up() {
    let [plan, again] = [(); 2].map(|()| answer(&format!("plan -f {CLUSTER}"), ""));
    assert_eq!((&plan["actions"], &plan["nodes"]), (&again["actions"], &again["nodes"]));
    assert_eq!(rows(&plan["actions"], &["reason"])[0], "Empty");
    let change: f64 = plan["actions"].as_array().unwrap().iter().map(|it| it["usdPerMonth"].as_f64().unwrap()).sum();
    let [before, after] = ["before", "after"].map(|when| plan[when]["usdPerMonth"].as_f64().unwrap());
    assert!(change < 0.0 && (before + change - after).abs() < 0.05, "{before} {change} {after}");
    assert_eq!(plan["unplaced"][0]["pods"], json!(["data/train-1"]));
    assert_eq!((&plan["prices"]["source"], &plan["prices"]["region"]), (&json!("built-in"), &json!("eu-west-1")));
    let launched = rows(&plan["nodes"], &["zone"]);
    assert!(launched.iter().all(|zone| zone == "eu-west-1a" || zone == "eu-west-1b"), "{launched:?}");

    let text = printed(&format!("plan -f {CLUSTER}"), "");
    let date = plan["prices"]["date"].as_str().unwrap();
    assert_says(
        &text,
        &["ip-10-0-1-15 (c6i.xlarge)", &format!("${after:.2}"), "boots in 1m", "built-in", date, "synthetic"],
    );
}

#[test]
fn a_change_drifts_nodes_and_blocked_ones_stay() {
    let plan = answer(&format!("plan -f {CLUSTER} --change examples/changes/graviton.yaml"), "");
    let nodes = rows(&plan["nodes"], &["name", "drift", "fate"]);
    for node in [
        "ip-10-0-1-11 RequirementsDrifted removed",
        "ip-10-0-1-13 RequirementsDrifted stays",
        "ip-10-0-2-16 null stays",
    ] {
        assert!(nodes.iter().any(|row| row == node), "{node} in {nodes:?}");
    }
}

#[test]
fn without_aws_a_changed_class_is_judged_as_far_as_its_selectors_tell() {
    let class = example("pools");
    let class = class.split("---\n").last().unwrap().split("status:").next().unwrap();
    let (subnets, groups) = (
        "subnetSelectorTerms: [{tags: {karpenter.sh/discovery: shop}}]",
        "pSelectorTerms: [{tags: {karpenter.sh/discovery: shop}}]",
    );
    for (old, new, drift, nodes, doubt) in [
        ("Role-shop", "Role-shop", "", 0, ""),
        ("Role-shop", "Role-other", "NodeClassDrift", 6, ""),
        ("v20260801", "v20260901", "AMIDrift", 6, ""),
        ("v20260801", "latest", "AMIDrift", 6, "taken to match new images"),
        (
            "amiSelectorTerms: [{alias: al2023@v20260801}]",
            "amiFamily: AL2023\n  amiSelectorTerms: [{id: ami-01}]",
            "",
            0,
            "",
        ),
        (subnets, "subnetSelectorTerms: [{id: subnet-0a}]", "SubnetDrift", 3, ""),
        (subnets, "subnetSelectorTerms: [{tags: {tier: private}}]", "", 0, "the same subnets"),
        (groups, "pSelectorTerms: [{id: sg-02}]", "SecurityGroupDrift", 6, ""),
        (groups, "pSelectorTerms: [{name: nodes}]", "", 0, "the same groups"),
    ] {
        assert!(class.contains(old));
        let plan = answer(&format!("plan --rounds 1 -f {CLUSTER} --change -"), &class.replace(old, new));
        let drifts: Vec<_> = rows(&plan["nodes"], &["drift"]).into_iter().filter(|it| it != "null").collect();
        assert_eq!(drifts, vec![drift; nodes], "{new}");
        let notes = plan["notes"].to_string();
        assert!(notes.contains(doubt) && notes.contains("Only AWS can say") != doubt.is_empty(), "{new}: {notes}");
    }
}

#[test]
fn bare_manifests_are_planned_from_nothing() {
    let plan = answer("plan -f examples/quickstart --region ap-south-1", "");
    assert_eq!((&plan["before"]["nodes"], &plan["unplaced"]), (&json!(0), &json!([])));
    let nodes = rows(&plan["nodes"], &["zone"]);
    assert!(!nodes.is_empty() && nodes.iter().all(|zone| zone.starts_with("ap-south-1")), "{nodes:?}");
    let borrowed = printed("plan -f examples/quickstart --region cn-north-1", "");
    assert_says(&borrowed, &["us-east-1 prices", "none for cn-north-1", "taken to launch in cn-north-1a"]);
}

#[test]
fn the_detailed_exit_code_is_two_only_for_changes() {
    for (words, code) in [
        ("plan --detailed-exitcode -f examples/quickstart/nodes.yaml", 0),
        ("plan --detailed-exitcode -f examples/quickstart", 2),
        ("plan -f examples/quickstart", 0),
        ("plan --detailed-exitcode -f examples/missing.yaml", 1),
        ("plan --detailed-exitcode --no-such-flag", 1),
    ] {
        assert_eq!(run(&mut tenon(words), "").0, code, "{words}");
    }
}

#[test]
fn a_pod_is_bound_placed_or_ruled_out_by_each_pool() {
    let text = printed(&format!("explain pod train-1 -n data -f {CLUSTER}"), "");
    assert_says(&text, &["It gets no node", "40 CPUs", "batch:NoSchedule"]);
    assert_eq!(answer(&format!("explain -f {CLUSTER} pod shop/web-1"), "")["node"]["name"], "ip-10-0-1-11");
    for (cpu, outcome) in [("\"20\"", "newNode"), ("\"1\"", "existingNode")] {
        let input = edited(&[("\"40\", memory: 64Gi", &format!("{cpu}, memory: 1Gi"))]);
        let pod = answer("explain pod data/train-1 -f -", &input);
        assert_eq!((pod["outcome"].as_str(), pod["node"]["nodePool"].as_str()), (Some(outcome), Some("general")));
        assert_eq!(rows(&pod["pools"], &["name", "fits"]), ["batch false", "general true"]);
    }
    let orphaned =
        edited(&[("kind: EC2NodeClass\nmetadata: {name: default}", "kind: EC2NodeClass\nmetadata: {name: other}")]);
    assert_says(&printed("explain pod data/train-1 -f -", &orphaned), &["there is no EC2NodeClass default"]);
}

#[test]
fn a_node_is_explained_by_either_of_its_names() {
    let text = printed(&format!("explain node ip-10-0-1-13 -f {CLUSTER}"), "");
    assert_says(
        &text,
        &["Karpenter launched it", "$624.88 a month", "data/postgres-0", "PodDisruptionBudget postgres", "saves $"],
    );
    let node = answer(&format!("explain node nodeclaim/general-h2z6m -f {CLUSTER}"), "")["node"].take();
    assert_eq!(rows(&node["blockers"], &["kind", "subject"]), ["podAnnotation data/export-1"]);
    assert_eq!((&node["name"], &node["unblocked"]["outcome"]), (&json!("ip-10-0-2-14"), &json!("goes")));

    let full =
        edited(&[("cpu: \"3\", memory: 4Gi", "cpu: \"15\", memory: 4Gi"), ("consolidationPolicy: WhenEmpty, ", "")]);
    assert_says(&printed("explain node ip-10-0-2-16 -f -", &full), &["No blocker. It stays: no cheaper node"]);
}

#[test]
fn blockers_are_ranked_by_what_they_would_save() {
    let fleet = answer(&format!("explain nodes -f {CLUSTER}"), "");
    let mut blockers = rows(&fleet["blockers"], &["kind", "subject"]);
    blockers.sort();
    assert_eq!(blockers, ["podAnnotation data/export-1", "podDisruptionBudget data/postgres", "policy batch"]);
    let figures = |field: &str| {
        fleet["blockers"].as_array().unwrap().iter().map(|it| it[field].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let (savings, costs) = (figures("savingUsdPerMonth"), figures("costUsdPerMonth"));
    assert!(
        savings.is_sorted_by(|a, b| a >= b)
            && savings.iter().zip(costs).all(|(saving, cost)| 0.0 < *saving && *saving <= cost)
    );
    assert_says(
        &printed(&format!("explain nodes -f {CLUSTER}"), ""),
        &["with 3 held", "PodDisruptionBudget data/postgres"],
    );
}

#[test]
fn what_karpenter_has_left_half_done_and_what_has_no_price_are_noted() {
    let input = edited(&[
        ("taints: [{key: batch, effect: NoSchedule}]}", "taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]}"),
        ("instance-type: r6i.2xlarge", "instance-type: r99z.2xlarge"),
    ]);
    let text = printed("plan --rounds 1 -f -", &input);
    assert_says(
        &text,
        &["(ip-10-0-2-16) would lose the taint", "(ip-10-0-2-14) cannot be priced", "savings was cut short"],
    );
}

#[test]
fn a_search_that_is_cut_short_suggests_asking_about_one_node_unless_that_was_asked() {
    for (about, suggests) in [("nodes", true), ("node ip-10-0-1-13", false)] {
        let text = printed(&format!("explain {about} --rounds 1 -f {CLUSTER}"), "");
        assert_says(&text, &["was cut short", "Raise --rounds"]);
        assert_eq!(text.contains("ask `tenon explain node`"), suggests, "{text}");
    }
}

#[test]
fn a_name_that_is_not_found_gets_suggestions() {
    for (words, near) in [
        ("pod web-1", "\"shop/web-1\""),
        ("pod -n data trian-1", "\"data/train-1\""),
        ("node general-4x", "\"general-4xk2p\""),
    ] {
        let (code, out, errors) = run(&mut tenon(&format!("explain {words} -f {CLUSTER}")), "");
        assert_eq!((code, &*out), (1, ""));
        assert_says(&errors, &["did you mean", near]);
    }
}

#[test]
fn only_tenons_own_colours_reach_the_terminal_and_no_color_stops_those() {
    // Names and labels are checked as they are read, but a status is free text.
    let condition = r#"{type: Ready, status: "False", reason: Broken, message: "a\e[2J\u009b\u202e\nb", lastTransitionTime: "2026-01-01T00:00:00Z"}"#;
    let hostile = edited(&[("status:\n  subnets:", &format!("status:\n  conditions: [{condition}]\n  subnets:"))]);
    let output =
        |words: &str, variables: &[(&str, &str)]| run(tenon(words).envs(variables.iter().copied()), &hostile).1;
    let is_plain = |text: &str| !text.contains(['\x1b', '\u{9b}', '\u{202e}']);
    let text = output("explain pod shop/web-1 -f -", &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]);
    assert!(is_plain(&text) && text.contains(r"a\u{1b}[2J\u{9b}\u{202e}\nb"), "{text}");
    let coloured = output("explain pod shop/web-1 -f -", &[("CLICOLOR_FORCE", "1")]);
    assert!(coloured.contains("\x1b[1m") && !coloured.contains("\x1b[2J"));
    let json = output("explain pod shop/web-1 -o json -f -", &[]);
    assert!(is_plain(&json));
    let pools = serde_json::from_str::<Value>(&json).unwrap()["pools"].take();
    assert!(pools[0]["message"].as_str().unwrap().ends_with("a\x1b[2J\u{9b}\u{202e}\nb"), "{pools}");
}

#[test]
fn a_closed_pipe_is_no_error() {
    for words in ["completions bash", "explain pod shop/web-1 -f examples/running-cluster"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let (code, _, errors) = run(tenon(words).stdout(writer), "");
        assert_eq!((code, &*errors), (0, ""), "{words}");
    }
}

#[test]
fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish"] {
        assert_says(&printed(&format!("completions {shell}"), ""), &["explain", "detailed-exitcode"]);
    }
}

#[cfg(feature = "aws")]
#[test]
fn aws_is_asked_only_with_credentials_and_its_silence_is_fatal_only_on_request() {
    // It accepts connections, and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let keys = [("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test")];
    for (flag, keys, code, calls) in
        [("", &[][..], 0, false), ("--offline", &keys, 0, false), ("", &keys, 0, true), ("--aws", &keys, 1, true)]
    {
        let mut command = tenon(&format!("explain pod shop/web-1 -f {CLUSTER} {flag}"));
        let (status, out, errors) = run(command.env("AWS_ENDPOINT_URL", &endpoint).envs(keys.iter().copied()), "");
        let called = std::iter::from_fn(|| silent.accept().ok()).count() > 0;
        assert_eq!((status, called, errors.contains("cannot ask AWS")), (code, calls, calls), "{flag}: {errors}");
        assert_eq!(out.contains("built-in catalogue"), code == 0);
    }
}

#[cfg(feature = "aws")]
#[test]
fn a_snapshot_asks_aws_only_on_request() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let snapshot = printed(&format!("snapshot - -f {CLUSTER}"), "");
    let variables =
        [("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test"), ("AWS_ENDPOINT_URL", endpoint.as_str())];
    let (status, replayed, _) = run(tenon("plan -f -").envs(variables), &snapshot);
    assert!(status == 0 && silent.accept().is_err());
    assert_eq!(replayed, printed("plan -f -", &snapshot));
    let (status, _, errors) = run(tenon("snapshot - -f - --aws").envs(variables), &snapshot);
    assert!(status == 1 && errors.contains("cannot ask AWS") && silent.accept().is_ok(), "{errors}");
}
