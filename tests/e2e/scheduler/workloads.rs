//! Random pod manifests, with everything in them that kube-scheduler filters nodes by, but for volumes.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use tenon_api::builtin;
use tenon_model::{Pod, keys};

use super::supply::{CATEGORY, CHOOSY_DAEMON, CPUS, DAEMON_PORT, DEDICATED, RACK, expression, zone};

/// Each with its `team` label.
pub const NAMESPACES: [(&str, &str); 3] = [("shop", "retail"), ("search", "retail"), ("reports", "finance")];
pub const RUNTIME_CLASS: &str = "sandboxed";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub struct Workload {
    pub manifest: Value,
    /// What the API server made of the manifest, and what Tenon made of that.
    pub stored: Value,
    pub pod: Pod,
    pub replicas: usize,
}

impl Workload {
    pub fn replica_name(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.pod.name)
    }

    pub fn replica(&self, suffix: &str) -> Value {
        let mut manifest = self.manifest.clone();
        manifest["metadata"]["name"] = json!(self.replica_name(suffix));
        manifest
    }

    pub fn pods(&self, count: usize) -> impl Iterator<Item = Arc<Pod>> {
        let named = |name: String| Pod { uid: name.as_str().into(), name: name.into(), ..self.pod.clone() };
        let names = (0..count).map(|index| self.replica_name(&index.to_string()));
        names.map(move |name| Arc::new(Pod { unschedulable: true, ..named(name) }))
    }

    pub fn owns(&self, pod: &Pod) -> bool {
        pod.name.starts_with(&self.replica_name(""))
    }
}

pub fn chance(dice: &mut Rng, percent: u8) -> bool {
    dice.u8(..100) < percent
}

fn pick<T, const N: usize>(dice: &mut Rng, choices: [T; N]) -> T {
    dice.choice(choices).unwrap()
}

pub fn pod(namespace: &str, name: &str, mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "main", "image": "none"}]);
    json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

fn spread_rule(key: &str, skew: u32, otherwise: &str, selector: Value) -> Value {
    json!({"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": otherwise, "labelSelector": selector})
}

/// Some are a second version of the app before them, as in a rollout.
pub fn random(dice: &mut Rng, admit: impl Fn(&Value) -> Value) -> Vec<Workload> {
    let mut apps = Vec::<(String, &str, &str)>::new();
    for index in 0..dice.usize(6..=10) {
        apps.push(match apps.last() {
            Some((app, namespace, "v1")) if chance(dice, 20) => (app.clone(), namespace, "v2"),
            _ => (format!("app{index}"), NAMESPACES[pick(dice, [0, 0, 0, 1, 2])].0, "v1"),
        });
    }
    let workload = |(app, namespace, version): &(String, &str, &str)| {
        let mut manifest = pod(namespace, &format!("{app}-{version}"), json!({}));
        let tier = pick(dice, ["web", "cache", "db"]);
        manifest["metadata"]["labels"] = json!({"app": app, "version": version, "tier": tier});
        let (other, other_namespace, _) = &apps[dice.usize(..apps.len())];
        let mut writer = Writer { spec: &mut manifest["spec"], dice, app, tier, other, other_namespace };
        writer.requests();
        writer.nodes();
        writer.ports();
        writer.spreads();
        writer.neighbours();
        writer.preferences();
        let stored = admit(&manifest);
        Workload { manifest, pod: builtin::pod(&stored.to_string()).unwrap(), stored, replicas: dice.usize(1..=8) }
    };
    apps.iter().map(workload).collect()
}

struct Writer<'a> {
    spec: &'a mut Value,
    dice: &'a mut Rng,
    app: &'a str,
    tier: &'a str,
    /// An app that its rules may be about.
    other: &'a str,
    other_namespace: &'a str,
}

impl Writer<'_> {
    fn chance(&mut self, percent: u8) -> bool {
        chance(self.dice, percent)
    }

    fn container(&mut self, name: &str, most_tenths: u32) -> Value {
        let millicores = 100 * self.dice.u32(1..=most_tenths);
        let memory = format!("{}Mi", millicores * pick(self.dice, [1, 2, 4, 6]));
        let stated_as = if self.chance(15) { "limits" } else { "requests" };
        let amounts = json!({"cpu": format!("{millicores}m"), "memory": memory});
        json!({"name": name, "image": "none", "resources": {stated_as: amounts}})
    }

    fn requests(&mut self) {
        self.spec["containers"][0] = self.container("main", 15);
        if self.chance(15) {
            let whole_pod = self.container("", 20)["resources"].take();
            self.spec["containers"][0]["resources"] = json!({});
            self.spec["resources"] = whole_pod;
        } else if self.chance(40) {
            let mut sidecar = self.container("sidecar", 6);
            sidecar["restartPolicy"] = json!("Always");
            let mut starters = vec![sidecar, self.container("set-up", 25)];
            self.dice.shuffle(&mut starters);
            starters.truncate(self.dice.usize(1..=2));
            self.spec["initContainers"] = json!(starters);
        }
        if self.chance(20) {
            self.spec["runtimeClassName"] = json!(RUNTIME_CLASS);
        }
    }

    fn node_term(&mut self) -> Value {
        let (one, other) = (zone(self.dice), zone(self.dice));
        let mut expressions = vec![
            expression(keys::ZONE, "In", &[one, other]),
            expression(keys::ZONE, "NotIn", &[one]),
            expression(keys::CAPACITY_TYPE, "In", &["on-demand"]),
            expression(CATEGORY, "NotIn", &["c"]),
            expression(CPUS, "Gt", &["4"]),
            expression(CPUS, "Lt", &["8"]),
            expression(RACK, "Exists", &[]),
            expression(RACK, "DoesNotExist", &[]),
        ];
        self.dice.shuffle(&mut expressions);
        json!({"matchExpressions": expressions[..pick(self.dice, [1, 1, 2])]})
    }

    fn nodes(&mut self) {
        if self.chance(20) {
            let zone = zone(self.dice);
            let labels = [(keys::ZONE, zone), (keys::ARCH, "amd64"), (keys::CAPACITY_TYPE, "spot"), (RACK, "r2")];
            let (key, value) = pick(self.dice, labels);
            self.spec["nodeSelector"] = json!({key: value});
        }
        if self.chance(25) {
            let terms: Vec<_> = (0..self.dice.usize(1..=2)).map(|_| self.node_term()).collect();
            self.spec["affinity"]["nodeAffinity"][REQUIRED] = json!({"nodeSelectorTerms": terms});
        }
        if self.chance(30) {
            let tolerations = [
                json!({"key": DEDICATED, "operator": "Exists"}),
                json!({"key": DEDICATED, "value": "batch"}),
                json!({"key": DEDICATED, "value": "batch", "effect": "NoSchedule"}),
                json!({"key": DEDICATED, "value": "other"}),
                json!({"operator": "Exists", "effect": "NoExecute"}),
            ];
            self.spec["tolerations"] = json!([pick(self.dice, tolerations)]);
            if self.chance(40) {
                self.spec["nodeSelector"][DEDICATED] = json!("batch");
            }
        }
    }

    fn ports(&mut self) {
        if self.chance(20) {
            let (number, protocol) = (pick(self.dice, [8080, DAEMON_PORT]), pick(self.dice, ["TCP", "TCP", "UDP"]));
            let mut port = json!({"containerPort": number, "hostPort": number, "protocol": protocol});
            match self.dice.u8(..4) {
                0 => port["hostIP"] = json!(pick(self.dice, ["127.0.0.1", "127.0.0.2"])),
                1 => {
                    port["hostPort"].take();
                    self.spec["hostNetwork"] = json!(true);
                }
                _ => {}
            }
            self.spec["containers"][0]["ports"] = json!([port]);
        }
    }

    fn selector(&mut self, percent_own: u8) -> Value {
        match (self.chance(percent_own), self.dice.u8(..3)) {
            (true, _) => json!({"matchLabels": {"app": self.app}}),
            (_, 0) => json!({"matchLabels": {"tier": self.tier}}),
            (_, 1) => json!({"matchExpressions": [expression("app", "In", &[self.app, self.other])]}),
            _ => json!({"matchLabels": {"app": self.other}}),
        }
    }

    fn spreads(&mut self) {
        if !self.chance(45) {
            return;
        }
        let first = pick(self.dice, [keys::ZONE, keys::ZONE, keys::ZONE, keys::HOSTNAME, keys::CAPACITY_TYPE]);
        let second = pick(self.dice, [keys::ZONE, keys::HOSTNAME, keys::CAPACITY_TYPE, RACK]);
        let keys = [first].into_iter().chain((second != first && self.chance(35)).then_some(second));
        self.spec["topologySpreadConstraints"] = keys.map(|key| self.spread(key)).collect();
    }

    fn spread(&mut self, key: &str) -> Value {
        let (selector, skew) = (self.selector(80), pick(self.dice, [1, 1, 1, 2, 3]));
        let mut rule = spread_rule(key, skew, "DoNotSchedule", selector);
        let options = [
            ("minDomains", json!(self.dice.u8(2..=4))),
            ("matchLabelKeys", json!(["version"])),
            ("nodeAffinityPolicy", json!("Ignore")),
            ("nodeTaintsPolicy", json!("Honor")),
        ];
        options.into_iter().filter(|_| self.chance(25)).for_each(|(option, value)| rule[option] = value);
        rule
    }

    fn pod_term(&mut self, percent_own: u8, percent_by_host: u8) -> Value {
        let key = if self.chance(percent_by_host) { keys::HOSTNAME } else { keys::ZONE };
        let mut term = json!({"topologyKey": key, "labelSelector": self.selector(percent_own)});
        match self.dice.u8(..6) {
            0 | 1 => term["namespaces"] = json!([self.other_namespace, NAMESPACES[0].0]),
            2 => term["namespaceSelector"] = json!({"matchLabels": {"team": "retail"}}),
            3 => term["namespaceSelector"] = json!({}),
            _ => {}
        }
        if self.chance(20) {
            term[pick(self.dice, ["matchLabelKeys", "mismatchLabelKeys"])] = json!(["version"]);
        }
        term
    }

    fn neighbours(&mut self) {
        if self.chance(20) {
            self.spec["affinity"]["podAffinity"][REQUIRED] = json!([self.pod_term(30, 40)]);
        }
        if self.chance(25) {
            let mut terms = vec![self.pod_term(50, 75)];
            let daemon = json!({"matchLabels": {"app": CHOOSY_DAEMON}});
            terms.extend(self.chance(15).then(|| json!({"topologyKey": keys::HOSTNAME, "labelSelector": daemon})));
            self.spec["affinity"]["podAntiAffinity"][REQUIRED] = json!(terms);
        }
    }

    fn preferences(&mut self) {
        if self.chance(15) {
            self.spec["affinity"]["nodeAffinity"][PREFERRED] = json!([{"weight": 10, "preference": self.node_term()}]);
        }
        for kind in ["podAffinity", "podAntiAffinity"] {
            if self.chance(10) {
                self.spec["affinity"][kind][PREFERRED] =
                    json!([{"weight": 5, "podAffinityTerm": self.pod_term(50, 50)}]);
            }
        }
        if self.spec["topologySpreadConstraints"].is_null() && self.chance(20) {
            let (key, selector) = (pick(self.dice, [keys::ZONE, keys::HOSTNAME]), self.selector(100));
            self.spec["topologySpreadConstraints"] = json!([spread_rule(key, 1, "ScheduleAnyway", selector)]);
        }
    }
}
