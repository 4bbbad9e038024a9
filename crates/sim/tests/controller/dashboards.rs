//! The chart's dashboard and alert rules ask only for what is served.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_actors::metrics::{ApiRequest, AwsRequest, Exporter, Metrics};

use crate::consolidation::oversized;
use crate::scrape::Scraped;
use crate::world::*;

const DASHBOARD: &str = include_str!("../../../../charts/tenon/files/dashboard.json");
const ALERTS: &str = include_str!("../../../../charts/tenon/files/alerts.yaml");
const PROMQL: &str = "absent and by histogram_quantile increase label_values max min on rate sum time without";
/// Prometheus adds these.
const TARGET_LABELS: &str = "cluster instance job";

fn queries(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(queries).collect(),
        Value::Object(fields) => {
            let query = fields.get("query").filter(|_| value["type"] == "query");
            fields
                .get("expr")
                .or(query)
                .and_then(Value::as_str)
                .into_iter()
                .chain(fields.values().flat_map(queries))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Its metrics, labels and functions.
fn names(query: &str) -> BTreeSet<&str> {
    let unquoted = query.split('"').step_by(2);
    let words =
        unquoted.flat_map(|part| part.split(|letter: char| !letter.is_alphanumeric() && !"_$".contains(letter)));
    words.filter(|word| word.starts_with(char::is_alphabetic)).collect()
}

/// The simulator has neither port's HTTP client. Their own tests show that they report like this.
fn of_the_real_ports() -> Scraped {
    let (metrics, took, mut text) = (Metrics::default(), Duration::ZERO, Vec::new());
    metrics.note_api_request(ApiRequest { verb: "GET", kind: None, subresource: "", status: None, took });
    metrics.note_aws_request(AwsRequest { service: "EC2", action: "CreateFleet", attempts: &[(200, took)], took });
    futures::executor::block_on(Exporter::from(metrics).scrape()).write(&mut text).unwrap();
    Scraped::parse(str::from_utf8(&text).unwrap())
}

#[test]
fn every_metric_and_label_of_the_dashboard_and_the_alerts_is_served() {
    let mut world = oversized(json!({"limits": {"cpu": 100}}));
    let shadow = world.start(Config { shadow: true, ..config() });
    world.until(60, "a replacement", |world| world.claims().len() == 2);
    world.pause(Some("true"));
    world.run_for(seconds(5));
    let during_a_launch = world.scrape();
    patch(world.api(), &world.first_node_key(), &protection());
    world.run_for(seconds(60));
    let of_a_shadow = world.scrape_of(shadow);
    patch(world.api(), &world.first_node_key(), &json!({"metadata": {"annotations": null}}));
    world.pause(None);
    world.until(900, "an eviction", |world| world.evictions() == 1);
    let scrapes = [during_a_launch, of_a_shadow, world.scrape(), of_the_real_ports()];
    let samples: Vec<_> = scrapes.iter().flat_map(|scraped| &scraped.0).collect();

    let files: [Value; 2] = [serde_json::from_str(DASHBOARD).unwrap(), serde_saphyr::from_str(ALERTS).unwrap()];
    assert!(files.iter().all(|file| queries(file).len() > 10));
    for query in files.iter().flat_map(queries) {
        let mut unknown = names(query);
        let asked: Vec<_> = samples.iter().filter(|sample| unknown.contains(&*sample.name)).collect();
        let served = asked.iter().flat_map(|sample| sample.labels.keys().chain([&sample.name])).map(String::as_str);
        served.chain(PROMQL.split(' ')).chain(TARGET_LABELS.split(' ')).for_each(|name| _ = unknown.remove(name));
        assert!(unknown.is_empty(), "{query} names {unknown:?}");
    }
}
