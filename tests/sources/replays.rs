//! A snapshot holds all that its answer depends on.

use serde_json::{Value, json};

use crate::{CLUSTER, answer, lines, run};

const HALF_PRICE: &str = "
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: savings-plan}
spec: {requirements: [], priceAdjustment: -50%}
";

fn bill(fleet: &Value) -> f64 {
    fleet["bill"]["usdPerMonth"].as_f64().unwrap()
}

#[test]
fn a_replay_is_the_same_to_the_byte_whatever_the_region_of_its_reader() {
    for (flags, variable, region) in
        [("", "", "us-east-1"), ("", "eu-north-1", "eu-north-1"), (" --region eu-west-2", "eu-north-1", "eu-west-2")]
    {
        let snapshot =
            run(&format!("snapshot - -f examples/quickstart{flags}"), &[("AWS_REGION", variable)], "").unwrap();
        let [here, there] =
            ["", "ap-south-1"].map(|own| run("plan -o json -f -", &[("AWS_REGION", own)], &snapshot).unwrap());
        assert_eq!(here, there);
        assert_eq!(serde_json::from_str::<Value>(&here).unwrap()["prices"]["region"], region);
    }
}

#[test]
fn a_snapshot_keeps_its_settings_and_an_overlay_prices_the_bill_once_its_gate_is_on() {
    let save = format!("snapshot - -f {CLUSTER} -f - --reserved-enis 1");
    let snapshot = run(&save, &[("FEATURE_GATES", "NodeOverlay=true")], HALF_PRICE).unwrap();
    assert_eq!(lines(&snapshot)[0]["settings"], json!({"feature-gates": "NodeOverlay=true", "reserved-enis": "1"}));
    assert_eq!(run("snapshot - -f -", &[], &snapshot).unwrap(), snapshot);

    let on = answer("explain nodes --rounds 1 -f -", &snapshot);
    let off = answer("explain nodes --rounds 1 -f - --feature-gates NodeOverlay=false", &snapshot);
    assert!(bill(&on) > 0.0 && (bill(&off) - 2.0 * bill(&on)).abs() < 0.05, "{} {}", bill(&on), bill(&off));
    assert!(on["prices"]["summary"].as_str().unwrap().contains("NodeOverlay"));
    let [on, off] = [on, off].map(|fleet| fleet["notes"].to_string());
    assert!(on.contains("used: --feature-gates=NodeOverlay=true --reserved-enis=1.") && !on.contains("gate is off"));
    assert!(off.contains("used: --reserved-enis=1.") && off.contains("a NodeOverlay, but its gate is off"), "{off}");
    assert!(on.contains("Zonal shifts are not read"), "{on}");

    for (old, new, cause) in [(r#""1"}"#, r#""many"}"#, "--reserved-enis"), ("reserved-enis", "help", "--help")] {
        let error = run("plan -f -", &[], &snapshot.replacen(old, new, 1)).unwrap_err();
        assert!(error.contains("snapshot") && error.contains(cause), "{error}");
    }
}
