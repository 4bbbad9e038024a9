//! One AWS account that sells the built-in catalogue.

mod capacity;
mod connection;
mod controls;
mod discovery;
mod filters;
mod fleets;
mod health;
mod instances;
mod profiles;
mod queue;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use tenon_actors::ports::{CloudError, CloudFailure};
use tenon_ec2::catalogue;
use tenon_ec2::wire::{InstanceShape, ZonalShift, ZoneOffering};
use tenon_model::{CapacityType, Price, Symbol};
use tokio::sync::Notify;

use self::capacity::Capacity;
pub(crate) use self::connection::CloudConnection;
use self::discovery::Discovery;
use self::health::Health;
pub use self::health::StatusCheck;
use self::instances::Instances;
pub use self::instances::{Instance, Shortage};
use self::profiles::Profiles;
use self::queue::Queue;
use crate::machines::Machines;
use crate::sync::{lock, wait_until};
use crate::time::Time;

pub(crate) const SERVICE_CIDR: &str = "10.100.0.0/16";
const SERVICE_IPV6_CIDR: &str = "fd00:10:100::/108";

type Reply<T> = Result<T, CloudError>;

fn refused(code: &str, message: impl Into<String>) -> CloudError {
    CloudError::new(CloudFailure::Refused, code, message)
}

/// The built-in catalogue, parsed once for all the simulations of a process.
struct Market {
    shapes: BTreeMap<Symbol, InstanceShape>,
    offerings: Vec<ZoneOffering>,
    on_demand: Vec<(Symbol, Price)>,
    /// By instance type, zone and capacity type.
    prices: BTreeMap<(Symbol, Symbol, CapacityType), Price>,
}

static MARKET: LazyLock<Market> = LazyLock::new(|| {
    let shapes: BTreeMap<_, _> = catalogue::shapes().into_iter().map(|shape| (shape.name.clone(), shape)).collect();
    let (offerings, on_demand) = (catalogue::offerings(), catalogue::on_demand_prices(catalogue::REGION));
    let listed: BTreeMap<_, _> = on_demand.iter().cloned().collect();
    let mut prices = BTreeMap::new();
    for ZoneOffering { instance_type, zone } in &offerings {
        let (Some(shape), Some(&price)) = (shapes.get(instance_type), listed.get(instance_type)) else { continue };
        let key = |capacity_type| (instance_type.clone(), zone.clone(), capacity_type);
        if shape.supports_on_demand {
            prices.insert(key(CapacityType::OnDemand), price);
        }
        if shape.supports_spot {
            prices.insert(key(CapacityType::Spot), catalogue::synthetic_spot_price(price, instance_type, zone));
        }
    }
    Market { shapes, offerings, on_demand, prices }
});

pub(crate) struct State {
    pub machines: Machines,
    pub discovery: Discovery,
    pub instances: Instances,
    pub profiles: Profiles,
    pub queue: Queue,
    capacity: Capacity,
    shifts: Vec<ZonalShift>,
    is_ipv6: bool,
    /// By instance id.
    health: BTreeMap<String, Health>,
    /// `None` sells the whole catalogue.
    types_on_sale: Option<BTreeSet<Symbol>>,
    open: bool,
}

impl State {
    fn sells(&self, instance_type: &Symbol) -> bool {
        self.types_on_sale.as_ref().is_none_or(|types| types.contains(instance_type))
    }
}

#[derive(Clone)]
pub(crate) struct Account {
    state: Arc<Mutex<State>>,
    /// The account has opened, or a message has come.
    changed: Arc<Notify>,
    pub cluster_name: Symbol,
    pub time: Time,
}

impl Account {
    pub fn new(cluster_name: &str, time: Time, machines: Machines, seed: u64) -> Self {
        let (discovery, profiles, queue, capacity, shifts, is_ipv6, health, types_on_sale) = Default::default();
        let instances = Instances::new(seed);
        let state = State {
            machines,
            discovery,
            instances,
            profiles,
            queue,
            capacity,
            shifts,
            is_ipv6,
            health,
            types_on_sale,
            open: false,
        };
        Self { state: Arc::new(Mutex::new(state)), changed: Arc::default(), cluster_name: cluster_name.into(), time }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Lets calls in. Before its instances are recovered, the account would report them gone.
    pub fn open(&self) {
        self.state().open = true;
        self.changed.notify_waiters();
    }

    pub fn send_message(&self, body: String) {
        self.state().queue.send(body);
        self.changed.notify_waiters();
    }

    async fn until_a_message_is_visible(&self) {
        wait_until(&self.changed, || self.state().queue.has_visible(self.time.now())).await;
    }

    async fn until_open(&self) {
        wait_until(&self.changed, || self.state().open).await;
    }
}
