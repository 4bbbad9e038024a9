//! One line for each action, and one id on every line about it.

use std::collections::BTreeSet;
use std::fs::File;

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_actors::{Config, Gates};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Level};

use crate::consolidation::oversized;
use crate::interruptions::spot_warning;
use crate::metrics::{LARGE_PRICE, SMALL_PRICE};
use crate::repair::report;
use crate::small_world::first_claim_key;
use crate::world::*;

/// The actors' lines, each with the fields of its spans, as the binary writes them.
fn logged<T>(history: impl FnOnce() -> T) -> (T, Vec<Value>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let log = tracing_subscriber::fmt().json().with_max_level(Level::DEBUG).with_writer(File::create(&file).unwrap());
    // While there is only one subscriber, tracing lets the first thread at a log statement turn it off for all.
    let _second = Dispatch::new(NoSubscriber::default());
    let outcome = tracing::subscriber::with_default(log.finish(), history);
    let flatten = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        let mut flat = json!({"logger": line["target"], "level": line["level"]});
        let spans = line["spans"].as_array().into_iter().flatten();
        spans.chain([&line["fields"]]).for_each(|fields| json_patch::merge(&mut flat, fields));
        line["target"].as_str()?.starts_with("tenon_actors").then_some(flat)
    };
    (outcome, std::fs::read_to_string(&file).unwrap().lines().filter_map(flatten).collect())
}

fn decisions(lines: &[Value]) -> Vec<&Value> {
    lines.iter().filter(|line| line["message"] == "decided").collect()
}

fn summary(line: &Value) -> Value {
    json!([line["action"], line["reason"], line["evictions"], line["usd_per_hour"]])
}

/// The messages of the lines with this decision's id.
fn told_of<'a>(lines: &'a [Value], decision: &Value) -> BTreeSet<&'a str> {
    let own = lines.iter().filter(|line| line["decision"] == decision["decision"]);
    own.map(|line| line["message"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_told(lines: &[Value], decision: &Value, messages: &[&str]) {
    let told = told_of(lines, decision);
    assert!(messages.iter().all(|message| told.contains(message)), "{decision}: {told:?}");
}

#[test]
fn a_command_keeps_its_id_from_the_decision_to_the_last_write_across_a_change_of_leader() {
    let (world, lines) = logged(|| {
        let mut world = oversized(json!({}));
        world.until(60, "a replacement", |world| world.claims().len() == 2);
        world.restart_leader();
        world.run_for(seconds(300));
        world
    });
    let [launch, command] = decisions(&lines)[..] else { panic!("{:?}", decisions(&lines)) };
    assert_eq!(summary(launch), json!(["launch", "provisioned", 0, LARGE_PRICE]));
    assert_eq!(launch["decision"], format!("{}/launch", launch["launches"].as_str().unwrap()));
    assert_told(&lines, launch, &["planned a node", "launched an instance", "wrote the Node"]);

    assert_eq!(summary(command), json!(["consolidate", "underutilized", 1, -0.595]));
    assert!((command["usd_per_hour"].as_f64().unwrap() - (SMALL_PRICE - LARGE_PRICE)).abs() < 1e-9);
    assert_eq!((&command["claims"], &command["launches"]), (&launch["launches"], &json!(world.claims()[0].meta.name)));
    let steps = [
        "launched an instance",
        "ended a round",
        "evicted a pod",
        "committed a command",
        "deleted the claim",
        "terminated the instance",
    ];
    assert_told(&lines, command, &steps);
    let of_nodes = lines.iter().filter(|line| line["level"] == "INFO" && !line["host"].is_null());
    for line in of_nodes {
        assert!([&launch["decision"], &command["decision"]].contains(&&line["decision"]), "{line}");
    }
}

#[test]
fn an_abort_has_the_id_of_its_command_and_undoes_its_dollars() {
    let (mut world, lines) = logged(|| {
        let mut world = oversized(json!({}));
        world.until(60, "a command", |world| world.tainted() == 1);
        patch(world.api(), &world.first_node_key(), &protection());
        world.run_for(seconds(20));
        world
    });
    let [_, command, abort] = decisions(&lines)[..] else { panic!("{:?}", decisions(&lines)) };
    assert_eq!(
        (summary(abort), &abort["decision"]),
        (json!(["abort", "underutilized", 0, LARGE_PRICE]), &command["decision"])
    );
    assert!(abort["cause"].as_str().unwrap().contains("do-not-disrupt"));
    assert_eq!((world.events("ConsolidationCandidate").len(), world.events("ConsolidationRejected").len()), (2, 2));
    world.scrape().assert(&[
        ("tenon_commands_aborted_total", "reason=underutilized,cause=do_not_disrupt", 1.0),
        ("karpenter_voluntary_disruption_failed_validations_total", "consolidation_type=single", 1.0),
        ("tenon_savings_usd_per_hour_total", "", 0.0),
    ]);
}

#[test]
fn each_way_to_lose_a_node_is_one_line_whose_id_lasts_until_the_instance_is_terminated() {
    let expiring = json!({"template": {"spec": {"expireAfter": "200s"}}});
    type BringAbout = fn(&World);
    let ways: [(&str, &str, u32, Value, BringAbout); 10] = [
        ("remove_empty", "empty", 0, json!({}), |world| world.scale_web(0)),
        ("drift", "drifted", 1, json!({}), World::drift),
        ("expire", "expired", 1, expiring, |_| {}),
        ("interrupt", "spot_interrupted", 1, json!({}), |world| {
            world.send_message(spot_warning(&world.instances()[0].id))
        }),
        ("collect", "unclaimed", 0, json!({}), |world| drop(world.leak_instance(true))),
        ("repair", "unhealthy", 1, json!({}), |world| report(world, 0, "AcceleratedHardwareReady", "False")),
        ("remove", "node_deleted", 1, json!({}), |world| world.api().delete(&world.node_key()).unwrap()),
        ("remove", "claim_deleted", 1, json!({}), |world| world.api().delete(&first_claim_key(world)).unwrap()),
        ("remove", "claim_deleted", 1, json!({}), |world| {
            world.api().delete(&ObjectKey::global(Kind::NODE_POOL, "default")).unwrap()
        }),
        ("scale_down", "scaled_down", 1, json!({"replicas": 1}), |world| world.edit_pool(json!({"replicas": 0}))),
    ];
    for (action, reason, evictions, pool_spec, bring_about) in ways {
        let ((), lines) = logged(|| {
            let gates = Gates { node_repair: true, static_capacity: true, ..Gates::default() };
            let mut world = World::small(Config { gates, ..config() }, [pool(pool_spec), web(1)]);
            world.await_running(1);
            world.run_for(seconds(15));
            bring_about(&world);
            world.until(900, action, |world| world.instances().iter().any(|instance| !instance.is_alive()));
            world.run_for(seconds(1));
        });
        let removals: Vec<_> = decisions(&lines).into_iter().filter(|line| line["action"] != "launch").collect();
        let [line] = removals[..] else { panic!("{action}: {removals:?}") };
        assert_eq!(
            [&line["action"], &line["reason"], &line["evictions"]],
            [&json!(action), &json!(reason), &json!(evictions)]
        );
        assert_eq!(line["usd_per_hour"].is_number(), action != "collect", "{line}");
        assert_told(&lines, line, &["terminated the instance"]);
    }
}

#[test]
fn a_claim_deleted_while_nobody_leads_is_one_line_however_many_leaders_drain_it() {
    let ((), lines) = logged(|| {
        let mut world = World::small(config(), [pool(json!({})), web(1), pod_budget("web", 0)]);
        world.await_running(1);
        let (replica, claim) = (world.replica, first_claim_key(&world));
        world.crash(replica);
        world.api().delete(&claim).unwrap();
        for _ in 0..2 {
            world.restart_leader();
            world.run_for(seconds(60));
        }
        assert_eq!(world.tainted(), 1);
    });
    let removals = decisions(&lines).into_iter().filter(|line| line["action"] != "launch");
    assert_eq!(removals.map(|line| &line["reason"]).collect::<Vec<_>>(), ["claim_deleted"]);
}
