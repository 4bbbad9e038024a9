//! Keeps instance shapes, zone offerings and prices fresh, on a standby too.

mod machine;

use machine::{Effect, Feed, Prices, Reading};
use tenon_ec2::{Market, Overheads};
use tracing::warn;

use crate::ActorName;
use crate::services::Services;

pub(crate) async fn run(services: &Services) {
    let (cloud, config) = (&*services.cloud, &services.config);
    let overheads = Overheads { vm_memory: config.vm_memory_overhead, reserved_enis: config.reserved_enis };
    let machine = Prices::new(Market::new(cloud.region(), overheads), config.isolated_vpc);
    let perform = async |effect| match effect {
        Effect::Read(feed) => {
            let reading = match feed {
                Feed::Shapes => cloud.describe_instance_types().await.map(Reading::Shapes),
                Feed::Offerings => cloud.describe_offerings().await.map(Reading::Offerings),
                Feed::OnDemandPrices => cloud.on_demand_prices().await.map(Reading::OnDemandPrices),
                Feed::SpotPrices => cloud.spot_prices().await.map(Reading::SpotPrices),
            };
            Some((feed, reading.inspect_err(|error| warn!(?feed, %error, "cannot read what EC2 sells"))))
        }
        Effect::Tell(market) => {
            services.warm.market.send_replace(Some(market));
            None
        }
    };
    services.actor::<Prices>(ActorName::Prices).run(machine, perform).await;
}
