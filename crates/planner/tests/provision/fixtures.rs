//! A small catalogue, and builders for snapshots.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_model::{
    AffinityTerm, CapacityType, Catalog, DaemonSet, Effect, HostPort, InstanceType, Labels, Limits, Needs, Offering,
    Operator, Owner, Pod, Pool, Preference, Price, Requirements, Resources, SpreadRule, Symbol, Taint, Toleration,
    ValueSet, keys,
};
use tenon_planner::{Host, HostId, Plan, PlannedClaim, Snapshot, Supply, provision};

use crate::checker::{admitted, check};

pub const GIB: i64 = 1 << 30;
pub const GPU: &str = "nvidia.com/gpu";
pub const FAMILY: &str = "karpenter.k8s.aws/instance-family";
pub const CPUS: &str = "karpenter.k8s.aws/instance-cpu";
pub const GPU_NAME: &str = "karpenter.k8s.aws/instance-gpu-name";
pub const ZONES: [&str; 3] = ["a", "b", "c"];

/// Named as `c.4`, with 100m of its CPU not allocatable.
pub fn instance_type(family: &str, cpus: i64, gib_per_cpu: i64, gpus: i64) -> InstanceType {
    let name = format!("{family}.{cpus}");
    let arch = if family == "arm" { "arm64" } else { "amd64" };
    let labels =
        [(keys::INSTANCE_TYPE, name.as_str()), (FAMILY, family), (CPUS, &cpus.to_string()), (keys::ARCH, arch)];
    let labels = labels.into_iter().chain((gpus > 0).then_some((GPU_NAME, "t4"))).collect();
    let amounts = |cpu| [("cpu", cpu), ("memory", cpus * gib_per_cpu * GIB), ("pods", 20 + 4 * cpus), (GPU, gpus)];
    InstanceType {
        name: name.into(),
        labels,
        capacity: amounts(cpus * 1000).into_iter().collect(),
        allocatable: amounts(cpus * 1000 - 100).into_iter().collect(),
        exotic: gpus > 0 || family == "metal",
    }
}

/// Each type has a price on demand in dollars. Spot costs 40% of that.
pub fn catalog_of(priced: Vec<(InstanceType, f64)>, zones: &[&str]) -> Arc<Catalog> {
    let mut offerings = Vec::new();
    for (instance_type, (_, usd)) in priced.iter().enumerate() {
        for zone in zones {
            for (capacity_type, share) in [(CapacityType::OnDemand, 1.0), (CapacityType::Spot, 0.4)] {
                let labels = [(keys::ZONE, *zone), (keys::CAPACITY_TYPE, capacity_type.as_str())].into_iter().collect();
                let price = Price::from_usd_per_hour(usd * share);
                offerings.push(Offering {
                    instance_type,
                    zone: (*zone).into(),
                    capacity_type,
                    price,
                    labels,
                    stock: None,
                });
            }
        }
    }
    Arc::new(Catalog::new(priced.into_iter().map(|(kind, _)| kind).collect(), offerings))
}

pub fn catalog() -> Arc<Catalog> {
    let families = [("c", 2, 0.04), ("m", 4, 0.05), ("arm", 4, 0.06), ("r", 8, 0.065)];
    let sizes = |(family, gib, usd)| [2, 4, 8, 16].map(|cpus| (instance_type(family, cpus, gib, 0), usd * cpus as f64));
    let exotic = [
        (instance_type("g", 4, 4, 1), 1.0),
        (instance_type("g", 48, 4, 4), 5.6),
        (instance_type("metal", 32, 4, 0), 0.5),
    ];
    catalog_of(families.into_iter().flat_map(sizes).chain(exotic).collect(), &ZONES)
}

/// Adds reservations, each with its id, instance type, zone and stock.
pub fn with_reservations(catalog: &Catalog, reservations: &[(&str, &str, &str, u32)]) -> Arc<Catalog> {
    let reserved = reservations.iter().map(|(id, kind, zone, stock)| {
        let plain = catalog.offering(kind, zone, "on-demand").unwrap();
        Offering {
            capacity_type: CapacityType::Reserved,
            price: Price(plain.price.0.div_ceil(10_000_000)),
            labels: plain.labels.with(keys::CAPACITY_TYPE, "reserved").with(keys::RESERVATION_ID, *id),
            stock: Some(*stock),
            ..plain.clone()
        }
    });
    Arc::new(Catalog::new(catalog.types().to_vec(), catalog.offerings().iter().cloned().chain(reserved).collect()))
}

pub fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().copied().collect()
}

pub fn term(key: &str, operator: Operator, values: &[&str]) -> Requirements {
    Requirements::from_iter([(key, ValueSet::new(operator, values.iter().copied()).unwrap())])
}

pub fn one_of(key: &str, values: &[&str]) -> Requirements {
    term(key, Operator::In, values)
}

pub fn spread(app: &str, key: &str) -> SpreadRule {
    SpreadRule {
        topology_key: key.into(),
        max_skew: 1,
        min_domains: 1,
        selector: Some(one_of("app", &[app])),
        honours_node_affinity: true,
        honours_taints: false,
    }
}

pub fn pods_of(app: &str, key: &str) -> AffinityTerm {
    let (selector, namespaces) = (Some(one_of("app", &[app])), ["default".into()].into());
    AffinityTerm { topology_key: key.into(), selector, namespaces, namespace_selector: None }
}

/// The template of some pods, which are labelled with its name.
#[derive(Clone)]
pub struct App {
    pub name: String,
    pub needs: Needs,
}

pub fn app(name: &str, millicores: i64) -> App {
    let requests = Resources::from_iter([("cpu", millicores), ("memory", GIB / 4), ("pods", 1)]);
    App { name: name.to_owned(), needs: Needs { namespace: "default".into(), requests, ..Needs::default() } }
}

impl App {
    pub fn with(mut self, change: impl FnOnce(&mut Needs)) -> Self {
        change(&mut self.needs);
        self
    }

    pub fn asking(self, resource: &str, amount: i64) -> Self {
        self.with(|needs| needs.requests.set(resource, amount))
    }

    /// Adds an alternative.
    pub fn on(self, term: Requirements) -> Self {
        self.with(|needs| needs.node_terms.push(term))
    }

    pub fn tolerating(self, key: &str) -> Self {
        self.with(|needs| needs.tolerations.push(Toleration { key: Some(key.into()), ..Toleration::default() }))
    }

    pub fn on_port(self, port: u16) -> Self {
        self.with(|needs| needs.host_ports.push(HostPort { address: None, port, protocol: "TCP".into() }))
    }

    pub fn spread_by(self, key: &str) -> Self {
        let rule = spread(&self.name, key);
        self.with(|needs| needs.spread.push(rule))
    }

    pub fn near(self, app: &str, key: &str) -> Self {
        self.with(|needs| needs.affinity.push(pods_of(app, key)))
    }

    pub fn apart_from(self, app: &str, key: &str) -> Self {
        self.with(|needs| needs.anti_affinity.push(pods_of(app, key)))
    }

    /// It is given up after those before it.
    pub fn preferring(self, preference: Preference) -> Self {
        self.with(|needs| needs.preferences.push(preference))
    }

    pub fn pod(&self, suffix: &str) -> Pod {
        let name = format!("{}-{suffix}", self.name);
        let (labels, needs) = (labels(&[("app", &self.name)]), self.needs.clone().into());
        Pod { uid: name.as_str().into(), name: name.into(), labels, needs, ..Pod::default() }
    }
}

/// On demand unless it says otherwise.
pub fn pool(name: &str, requirements: &[Requirements]) -> Pool {
    let mut pool = Pool { labels: labels(&[(keys::NODE_POOL, name)]), ..Pool::default() };
    pool.meta.name = name.into();
    pool.requirements = requirements.iter().fold(Requirements::default(), |all, more| all.intersection(more));
    if pool.requirements.get(keys::CAPACITY_TYPE).is_none() {
        pool.requirements.require(keys::CAPACITY_TYPE, ValueSet::one_of(["on-demand"]));
    }
    pool
}

pub fn any_capacity() -> Requirements {
    one_of(keys::CAPACITY_TYPE, &["spot", "on-demand"])
}

pub fn varied(pool: Pool, min_values: &[(&str, usize)]) -> Pool {
    Pool { min_values: min_values.iter().copied().collect(), ..pool }
}

pub fn limited(pool: Pool, resource: &str, amount: i64) -> Pool {
    Pool { limits: Limits([(resource.into(), amount)].into()), ..pool }
}

pub fn tainted(pool: Pool, key: &str, effect: Effect) -> Pool {
    Pool { taints: vec![Taint::new(key, effect)], ..pool }
}

/// A node of no pool.
pub fn host(name: &str, zone: &str, millicores: i64) -> Host {
    Host {
        id: HostId::Node(name.into()),
        labels: labels(&[(keys::HOSTNAME, name), (keys::ZONE, zone), (keys::ARCH, "amd64")]),
        undecided: Requirements::default(),
        taints: Vec::new(),
        allocatable: Resources::from_iter([("cpu", millicores), ("memory", 64 * GIB), ("pods", 110)]),
        pods: Arc::default(),
        nominated: Vec::new(),
        open: true,
        leaving: false,
        starting: false,
    }
}

pub fn running(mut host: Host, pods: impl IntoIterator<Item = Pod>) -> Host {
    Arc::make_mut(&mut host.pods).extend(pods.into_iter().map(|pod| (pod.uid.clone(), Arc::new(pod))));
    host
}

pub fn daemon_pod(daemon: &App, suffix: &str) -> Pod {
    Pod { owner: Owner::DaemonSet(daemon.name.as_str().into()), ..daemon.pod(suffix) }
}

#[derive(Clone, Default)]
pub struct World(pub Snapshot);

impl World {
    pub fn new(pools: impl IntoIterator<Item = Pool>) -> Self {
        Self::selling(&catalog(), pools)
    }

    /// With one pool, which allows everything on demand.
    pub fn open() -> Self {
        Self::new([pool("default", &[])])
    }

    pub fn selling(catalog: &Arc<Catalog>, pools: impl IntoIterator<Item = Pool>) -> Self {
        let supply = |pool| Supply {
            pool: Arc::new(pool),
            catalog: catalog.clone(),
            available: catalog.select(|_| true),
            in_use: Resources::default(),
        };
        Self(Snapshot { supplies: pools.into_iter().map(supply).collect(), ..Snapshot::default() })
    }

    pub fn pending(mut self, replicas: usize, app: App) -> Self {
        let first = self.0.pending.len();
        self.0.pending.extend((first..first + replicas).map(|index| Arc::new(app.pod(&index.to_string()))));
        self
    }

    pub fn daemon(mut self, app: App) -> Self {
        let Pod { labels, needs, .. } = app.pod("");
        self.0.daemon_sets.push(Arc::new(DaemonSet { name: app.name.into(), labels, needs }));
        self
    }

    pub fn host(mut self, host: Host) -> Self {
        self.0.hosts.push(host);
        self
    }

    pub fn short_of(mut self, is_short: impl Fn(&Offering) -> bool) -> Self {
        for supply in &mut self.0.supplies {
            supply.available = supply.catalog.select(|offering| !is_short(offering));
        }
        self
    }

    /// Every plan is held to the checker.
    pub fn plan(&self) -> Plan {
        let plan = provision(&self.0);
        check(&self.0, &plan).unwrap_or_else(|fault| panic!("{fault}\n{plan:#?}"));
        plan
    }

    /// The one reason for which pods are left, when nothing is launched.
    pub fn refusal(&self) -> String {
        let plan = self.plan();
        assert!(plan.claims.is_empty() && plan.unplaced.len() == 1, "{plan:#?}");
        plan.unplaced[0].reason.clone()
    }

    /// The world once the plan's claims are hosts. `launch` picks one of a claim's offerings, or leaves it unlaunched.
    pub fn after(&self, plan: &Plan, nominated: bool, mut launch: impl FnMut(usize) -> Option<usize>) -> Self {
        let mut next = self.0.clone();
        let mut promises: Vec<_> = plan.placements.iter().map(|found| (found.host.clone(), &found.pods)).collect();
        for (index, claim) in plan.claims.iter().enumerate() {
            let supply = next.supplies.iter_mut().find(|supply| supply.pool.meta.name == claim.pool).unwrap();
            // Real names say nothing of the order of a plan.
            let name = format!("claim-{}", (index * 37 + 11) % 101 + index / 101 * 101);
            let started = labels(&[(keys::HOSTNAME, &name), (keys::REGISTERED, "true"), (keys::INITIALIZED, "true")]);
            let mut host = Host {
                id: HostId::Claim(name.as_str().into()),
                labels: claim.labels.merged(&started),
                taints: supply.pool.taints.clone(),
                starting: true,
                ..host(&name, "", 0)
            };
            let offerings = admitted(&supply.catalog, claim);
            let mut charge = claim.reserved.clone();
            if let Some(offering) = launch(offerings.len()).map(|choice| offerings[choice]) {
                let kind = supply.catalog.type_of(offering);
                host.labels = host.labels.merged(&kind.labels).merged(&offering.labels);
                (host.allocatable, charge) = (kind.allocatable.clone(), kind.capacity.clone());
                charge.set(keys::NODES, 1);
            } else {
                (host.allocatable, host.undecided) = (claim.requests.clone(), claim.requirements.clone());
            }
            supply.in_use += &charge;
            promises.push((host.id.clone(), &claim.pods));
            next.hosts.push(host);
        }
        for (id, pods) in promises.into_iter().filter(|_| nominated) {
            let host = next.hosts.iter_mut().find(|host| host.id == id).unwrap();
            host.nominated.extend(next.pending.extract_if(.., |pod| pods.iter().any(|named| named.uid == pod.uid)));
        }
        Self(next)
    }
}

/// The cheapest type of each claim, sorted.
pub fn types(plan: &Plan) -> Vec<&str> {
    let mut types: Vec<_> = plan.claims.iter().map(|claim| claim.instance_type.as_str()).collect();
    types.sort();
    types
}

pub fn listed<'a>(claim: &'a PlannedClaim, key: &str) -> Vec<&'a str> {
    claim.requirements.get(key).and_then(ValueSet::listed).into_iter().flatten().map(Symbol::as_str).collect()
}

/// How many pods of an app the claims put in each domain, which must be settled.
pub fn launched_by(plan: &Plan, app: &str, key: &str) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    for claim in &plan.claims {
        for _ in claim.pods.iter().filter(|pod| pod.name.starts_with(&format!("{app}-"))) {
            let domain = claim.requirements.sole_values().merged(&claim.labels).get(key).expect("a pin").to_string();
            *counts.entry(domain).or_default() += 1;
        }
    }
    counts.into_iter().collect()
}

pub fn counts<const N: usize>(pairs: [(&str, usize); N]) -> Vec<(String, usize)> {
    pairs.map(|(domain, count)| (domain.to_owned(), count)).into()
}

pub fn on_hosts(plan: &Plan) -> usize {
    plan.placements.iter().map(|placement| placement.pods.len()).sum()
}

pub fn unplaced(plan: &Plan) -> usize {
    plan.unplaced.iter().map(|group| group.pods.len()).sum()
}
