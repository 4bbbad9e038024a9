//! What `/metrics` says of a history whose figures are known.

use serde_json::json;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_actors::{Config, LeaseConfig};
use tenon_model::keys;
use tenon_sim::{Fault, Shortage, StatusCheck, Verb};

use crate::consolidation::oversized;
use crate::interruptions::spot_warning;
use crate::world::*;

pub const LARGE_PRICE: f64 = 0.68;
pub const SMALL_PRICE: f64 = 0.085;

#[test]
fn a_consolidation_shows_in_the_counters_the_bill_and_the_savings() {
    let mut world = oversized(json!({"limits": {"cpu": "100500m", "nvidia.com/gpu": 2}}));
    world.scrape().assert(&[("tenon_bill_usd_per_hour", "nodepool=default,capacity_type=on-demand", LARGE_PRICE)]);
    world.until(60, "a command", |world| world.claims().len() == 2);
    world.run_for(seconds(5));
    world.scrape().assert(&[
        ("tenon_commands_open", "reason=underutilized", 1.0),
        ("tenon_nodes", "state=disrupting", 1.0),
        ("tenon_nodes", "state=starting", 1.0),
        ("karpenter_nodepools_nodes_consuming_budgets", "reason=Underutilized", 1.0),
    ]);
    world.run_for(seconds(200));
    let scraped = world.scrape();
    let command = "decision=replace,reason=underutilized,consolidation_type=single";
    scraped.assert(&[
        ("karpenter_nodeclaims_created_total", "reason=provisioned,nodepool=default,min_values_relaxed=false", 1.0),
        ("karpenter_nodeclaims_created_total", "reason=underutilized", 1.0),
        ("karpenter_nodeclaims_disrupted_total", "reason=underutilized,capacity_type=on-demand", 1.0),
        ("karpenter_nodeclaims_terminated_total", "nodepool=default", 1.0),
        ("karpenter_nodeclaims_instance_termination_duration_seconds_count", "", 1.0),
        ("karpenter_nodes_created_total", "nodepool=default", 2.0),
        ("karpenter_nodes_terminated_total", "nodepool=default", 1.0),
        ("karpenter_nodes_drained_total", "", 1.0),
        ("karpenter_nodes_termination_duration_seconds_count", "", 1.0),
        ("karpenter_voluntary_disruption_decisions_total", command, 1.0),
        ("karpenter_voluntary_disruption_decisions_by_nodepool_total", "nodepool=default", 1.0),
        ("karpenter_voluntary_disruption_eligible_nodes", "reason=underutilized", 1.0),
        ("karpenter_voluntary_disruption_eligible_nodes", "reason=empty", 0.0),
        ("karpenter_pods_eviction_requests_total", "code=200", 1.0),
        ("karpenter_pods_drained_total", "reason=Underutilized", 1.0),
        ("karpenter_pods_startup_duration_seconds_count", "", 3.0),
        ("karpenter_pods_bound_duration_seconds_count", "", 3.0),
        ("karpenter_pods_provisioning_startup_duration_seconds_count", "", 1.0),
        ("karpenter_nodepools_cost_total", "nodepool=default", SMALL_PRICE),
        ("karpenter_nodepools_limit", "resource_type=cpu", 100.5),
        ("karpenter_nodepools_usage", "resource_type=cpu", 2.0),
        ("karpenter_nodepools_usage", "resource_type=nvidia.com/gpu", 0.0),
        ("karpenter_nodepools_allowed_disruptions", "reason=Drifted", 1.0),
        ("karpenter_cluster_state_node_count", "", 1.0),
        ("karpenter_cloudprovider_duration_seconds_count", "method=Create,provider=aws", 2.0),
        ("karpenter_cloudprovider_instance_type_cpu_cores", "instance_type=c5.4xlarge", 16.0),
        ("karpenter_cloudprovider_instance_type_memory_bytes", "instance_type=c5.large", 4294967296.0),
        ("operator_nodeclaim_status_condition_transitions_total", "type=Initialized,status=True", 2.0),
        ("operator_termination_duration_seconds_count", "kind=NodeClaim,group=karpenter.sh", 1.0),
        ("tenon_savings_usd_per_hour_total", "reason=underutilized", LARGE_PRICE - SMALL_PRICE),
        ("tenon_commands_completed_total", "", 1.0),
        ("tenon_evictions_total", "reason=underutilized,outcome=evicted", 1.0),
        ("tenon_unpriced_nodes", "", 0.0),
    ]);
    let startup = |quantile| scraped.sum("karpenter_pods_startup_duration_seconds", quantile);
    assert!(startup("quantile=0") < 3.0 && (30.0..60.0).contains(&startup("quantile=1")));
}

#[test]
fn each_node_and_pod_has_its_series_while_it_lasts() {
    let sized = |requests, limits| json!({"containers": [{"name": "main", "resources": {"requests": requests, "limits": limits}}]});
    let mut agent = deployment("agent", 0, sized(json!({"cpu": "100m"}), json!({"cpu": "200m"})));
    agent["kind"] = json!("DaemonSet");
    let app = deployment("web", 1, sized(json!({"cpu": "500m", "ephemeral-storage": "1Ki"}), json!({"cpu": "1"})));
    let mut world = World::serving([pool(json!({})), agent, app], 1);
    let (node, pod, scraped) = (world.only_node(), world.running().remove(0), world.scrape());
    let of_node = format!("node_name={},managed=true,nodepool=default,arch=amd64,instance_cpu=2", node.meta.name);
    let cpu = format!("{of_node},resource_type=cpu");
    let allocatable = node.allocatable.cpu as f64 / 1000.0;
    let of_pod = format!("name={},namespace=default,node={},phase=Running,ready=true", pod.name, node.meta.name);
    scraped.assert(&[
        ("karpenter_nodes_allocatable", &cpu, allocatable),
        ("karpenter_nodes_system_overhead", &cpu, 2.0 - allocatable),
        ("karpenter_nodes_total_pod_requests", &cpu, 0.6),
        ("karpenter_nodes_total_pod_requests", "resource_type=ephemeral_storage", 1024.0),
        ("karpenter_nodes_total_pod_limits", &cpu, 1.2),
        ("karpenter_nodes_total_daemon_requests", &cpu, 0.1),
        ("karpenter_nodes_total_daemon_limits", &cpu, 0.2),
        ("karpenter_cluster_utilization_percent", "resource_type=cpu", 60.0 / allocatable),
        ("karpenter_pods_state", &format!("{of_pod},scheduled=true,managed=true,nodepool=default"), 1.0),
        ("operator_node_status_condition_count", "type=Ready,status=True,karpenter_sh_initialized=true", 1.0),
        ("operator_nodeclaim_status_condition_count", "type=Ready,status=True,karpenter_sh_nodepool=default", 1.0),
        ("operator_ec2nodeclass_status_condition_count", "name=default,type=Ready,status=True", 1.0),
        ("operator_status_condition_count", "type=Ready,status=True", 3.0),
    ]);
    assert_eq!(
        scraped.select("karpenter_pods_state", "owner=/apis/apps/v1/namespaces/default/daemonsets/agent").len(),
        1
    );
    world.scale_web(0);
    world.await_nothing_left();
    world.run_for(seconds(120));
    let scraped = world.scrape();
    for gone in ["karpenter_nodes_allocatable", "karpenter_pods_state", "operator_nodeclaim_status_condition_count"] {
        assert!(!scraped.has_any(gone), "{gone}");
    }
}

#[test]
fn pods_that_wait_are_counted_by_what_they_wait_for_and_their_text_stays_text() {
    let odd = "a\"} 1\n\\b";
    let mut world = World::small(config(), [pool(json!({})), web(1)]);
    let uid = world.api().list(Kind::NODE_POOL)[0].uid.to_string();
    let mut stranded = pod("stranded", json!({"nodeSelector": {keys::ZONE: "nowhere"}}));
    stranded["metadata"]["ownerReferences"] = json!([{"apiVersion": "x/v1", "kind": "Odd", "name": odd, "uid": uid}]);
    world.apply([stranded]).unwrap();
    world.run_for(seconds(25));
    let scraped = world.scrape();
    scraped.assert(&[
        ("tenon_pending_pods", "state=unplaced", 1.0),
        ("tenon_pending_pods", "state=nominated", 1.0),
        ("tenon_oldest_pending_pod_seconds", "state=unplaced", 25.0),
        ("karpenter_pods_unbound_time_seconds", "name=stranded", 25.0),
        ("karpenter_pods_unstarted_time_seconds", "", 50.0),
        ("karpenter_scheduler_unschedulable_pods_count", "controller=provisioner", 1.0),
        ("karpenter_scheduler_pending_pods_by_effective_zone_count", "zone=none", 1.0),
        ("karpenter_pods_scheduling_decision_duration_seconds_count", "", 2.0),
    ]);
    assert_eq!(scraped.select("karpenter_pods_provisioning_unbound_time_seconds", "").len(), 1);
    let [state] = scraped.select("karpenter_pods_state", "name=stranded,phase=Pending,scheduled=false")[..] else {
        panic!("no series for the pod")
    };
    assert_eq!(state.labels["owner"], format!("/apis/x/v1/namespaces/default/odds/{odd}"));
    world.api().delete(&pod_key("stranded")).unwrap();
    world.run_for(seconds(60));
    let scraped = world.scrape();
    scraped.assert(&[("karpenter_scheduler_unschedulable_pods_count", "", 0.0), ("tenon_pending_pods", "", 0.0)]);
    assert!(!scraped.has_any("karpenter_pods_unstarted_time_seconds"));
}

#[test]
fn each_forced_removal_has_karpenters_reason() {
    let mut world = World::with_nodes(3, json!({}));
    let [warned, ailing, deleted] = world.instances().try_into().unwrap();
    world.send_message(spot_warning(&warned.id));
    world.send_message("not json".into());
    world.run_for(seconds(5));
    let offering = format!("instance_type={},zone={},capacity_type=spot", warned.instance_type, warned.zone);
    world.scrape().assert(&[("karpenter_cloudprovider_instance_type_offering_available", &offering, 0.0)]);
    world.fail_status_check(&ailing.id, StatusCheck::System);
    world.api().delete(&ObjectKey::global(Kind::NODE, deleted.node_name.as_str())).unwrap();
    world.intercept(|call| (call.verb == Verb::ReceiveMessages).then_some(Fault::Fail));
    world.run_for(seconds(300));
    world.scale_web(4);
    world.until(10, "a launch", |world| world.alive().len() == 4);
    world.terminate(&world.alive().into_iter().max_by_key(|instance| instance.launched_at).unwrap().id);
    world.run_for(seconds(600));
    let scraped = world.scrape();
    scraped.assert(&[
        ("karpenter_nodeclaims_disrupted_total", "reason=spot_interrupted", 1.0),
        ("karpenter_nodeclaims_disrupted_total", "reason=system_status", 1.0),
        ("karpenter_nodeclaims_disrupted_total", "reason=garbage_collected", 1.0),
        ("karpenter_nodeclaims_disrupted_total", "", 3.0),
        ("tenon_decisions_total", "action=remove,reason=node_deleted", 1.0),
        ("karpenter_interruption_received_messages_total", "message_type=spot_interrupted", 1.0),
        ("karpenter_interruption_received_messages_total", "message_type=no_op", 1.0),
        ("karpenter_interruption_deleted_messages_total", "", 2.0),
        ("karpenter_interruption_instance_status_unhealthy_total", "category=SystemStatus", 1.0),
        ("karpenter_cloudprovider_instance_type_offering_available", &offering, 1.0),
        ("controller_runtime_reconcile_errors_total", "controller=provisioner", 0.0),
    ]);
    assert!(scraped.sum("karpenter_pods_drained_total", "reason=Forceful Termination") >= 2.0);
    assert!(scraped.sum("controller_runtime_reconcile_total", "controller=interruption,result=error") > 10.0);
}

#[test]
fn only_the_leader_counts_and_a_deposed_one_drops_its_gauges() {
    let lease = LeaseConfig { namespace: "kube-system".into(), name: "leader".into(), identity: String::new() };
    let config = Config { lease: Some(lease), ..config() };
    let mut world = World::small(config.clone(), [pool(json!({})), web(1)]);
    world.run_for(seconds(1));
    let (first, second) = (world.replica, world.start(config));
    world.await_running(1);
    let standby = world.scrape_of(second);
    standby.assert(&[("leader_election_master_status", "name=leader", 0.0), ("karpenter_build_info", "", 1.0)]);
    let own =
        standby.0.iter().filter(|sample| sample.name.starts_with("karpenter_") || sample.name.starts_with("operator_"));
    assert_eq!(own.map(|sample| &sample.name).collect::<Vec<_>>(), ["karpenter_build_info"]);

    world.set_frozen(first, true);
    world.run_for(seconds(30));
    world.set_frozen(first, false);
    world.run_for(seconds(5));
    let (deposed, leader) = (world.scrape_of(first), world.scrape_of(second));
    deposed.assert(&[("leader_election_master_status", "", 0.0), ("tenon_leader", "", 0.0)]);
    for gauge in ["karpenter_cluster_state", "karpenter_scheduler_unschedulable", "karpenter_pods_state", "tenon_bill"]
    {
        assert!(!deposed.has_any(gauge) && leader.has_any(gauge), "{gauge}");
    }
    leader.assert(&[("leader_election_master_status", "", 1.0), ("karpenter_cluster_state_synced", "", 1.0)]);
    assert!(!leader.has_any("karpenter_nodes_created_total"));
}

#[test]
fn without_cluster_state_no_series_names_a_node_a_claim_or_a_pod() {
    let mut world = World::small(Config { observes_cluster_state: false, ..config() }, [pool(json!({})), web(1)]);
    world.await_running(1);
    let replica = world.replica;
    let text = world.metrics(replica).unwrap();
    for name in [&*world.only_node().meta.name, &world.claims()[0].meta.name, &world.running()[0].name] {
        assert!(!text.contains(name), "{name}");
    }
    world.scrape().assert(&[("karpenter_nodepools_usage", "resource_type=nodes", 1.0), ("tenon_nodes", "", 1.0)]);
}

#[test]
fn a_launch_that_finds_no_capacity_is_counted_by_zone_and_as_an_error_of_the_cloud() {
    let mut world = World::small(config(), [pool(json!({})), web(1)]);
    world.set_shortages([Shortage::default()]);
    world.run_for(seconds(30));
    let scraped = world.scrape();
    let failures = world.events("InsufficientCapacityError").len() as f64;
    assert!(failures > 0.0);
    scraped.assert(&[
        ("karpenter_cloudprovider_errors_total", "method=Create,error=InsufficientCapacityError", failures),
        ("karpenter_nodeclaims_disrupted_total", "reason=insufficient_capacity", failures),
        ("tenon_decisions_total", "action=abandon", failures),
    ]);
    let in_zone = scraped.select("karpenter_cloudprovider_instance_launch_failures_total", "zone=us-east-1a");
    assert!(!in_zone.is_empty() && in_zone.iter().all(|sample| sample.labels["zone_id"].starts_with("use1-")));
    assert!(scraped.sum("karpenter_ec2nodeclasses_userdata_bytes", "nodeclass=default") > 100.0);
}
