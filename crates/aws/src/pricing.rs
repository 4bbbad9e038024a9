//! On-demand prices from the Pricing API, which few regions host.

use std::collections::BTreeMap;

use aws_config::{Region, SdkConfig};
use aws_sdk_pricing::types::{Filter, FilterType};
use serde::Deserialize;
use tenon_actors::metrics::Metrics;
use tenon_model::{Price, Symbol};

use crate::error::{Reply, failed, unbuildable};
use crate::listing::{Page, all_pages};
use crate::meter::metered;

const PAGE_SIZE: i32 = 100;

/// Tenancy and product family. Bare metal is listed only as dedicated.
const QUERIES: [(&str, &str); 2] = [("Shared", "Compute Instance"), ("Dedicated", "Compute Instance (bare metal)")];

pub(crate) struct Pricing {
    client: aws_sdk_pricing::Client,
    currency: &'static str,
}

impl Pricing {
    /// `None` in GovCloud and the isolated partitions, whose credentials no public endpoint takes.
    pub(crate) fn serving(region: &str, config: &SdkConfig) -> Option<Self> {
        let (host_region, currency) = match region.split_once('-').unwrap_or_default() {
            ("us", rest) if rest.starts_with("gov-") => return None,
            (_, rest) if rest.starts_with("iso") => return None,
            ("ap", _) => ("ap-south-1", "USD"),
            ("eu", _) => ("eu-central-1", "USD"),
            ("cn", _) => ("cn-northwest-1", "CNY"),
            _ => ("us-east-1", "USD"),
        };
        let config = aws_sdk_pricing::config::Builder::from(config).region(Region::from_static(host_region));
        Some(Self { client: aws_sdk_pricing::Client::from_conf(config.build()), currency })
    }

    pub(crate) fn with_metrics(self, metrics: &Metrics) -> Self {
        Self { client: metered!(aws_sdk_pricing, self.client, metrics), ..self }
    }

    pub(crate) async fn linux_prices(&self, region: &str) -> Reply<Vec<(Symbol, Price)>> {
        let mut prices = Vec::new();
        for (tenancy, family) in QUERIES {
            let terms = [
                ("regionCode", region),
                ("operatingSystem", "Linux"),
                ("preInstalledSw", "NA"),
                ("capacitystatus", "Used"),
                ("marketoption", "OnDemand"),
                ("tenancy", tenancy),
                ("productFamily", family),
            ];
            let mut call = self.client.get_products().service_code("AmazonEC2").max_results(PAGE_SIZE);
            for (field, value) in terms {
                let filter = Filter::builder().r#type(FilterType::TermMatch).field(field).value(value);
                call = call.filters(filter.build().map_err(unbuildable)?);
            }
            let listing = all_pages(|token| async {
                let reply = call.clone().set_next_token(token).send().await.map_err(failed("GetProducts"))?;
                Ok(Page::new(reply.price_list().iter().filter_map(|item| self.read(item)), reply.next_token()))
            });
            prices.extend(listing.await?);
        }
        Ok(prices)
    }

    fn read(&self, json: &str) -> Option<(Symbol, Price)> {
        let item: Item = serde_json::from_str(json)
            .inspect_err(|error| tracing::debug!(%error, "skipping an unreadable item of the price list"))
            .ok()?;
        let mut dimensions = item.terms.on_demand.values().flat_map(|term| term.price_dimensions.values());
        let price = dimensions.find_map(|dimension| positive_price(dimension.price_per_unit.get(self.currency)?))?;
        Some((item.product.attributes.instance_type, price))
    }
}

/// A price of zero is a placeholder, and would win every plan.
pub(crate) fn positive_price(decimal: &str) -> Option<Price> {
    let amount = decimal.parse().ok().filter(|amount: &f64| amount.is_finite())?;
    Some(Price::from_usd_per_hour(amount)).filter(|price| price.0 > 0)
}

#[derive(Deserialize)]
struct Item {
    product: Product,
    terms: Terms,
}

#[derive(Deserialize)]
struct Product {
    attributes: Attributes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attributes {
    instance_type: Symbol,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Terms {
    on_demand: BTreeMap<String, Term>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Term {
    price_dimensions: BTreeMap<String, Dimension>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dimension {
    price_per_unit: BTreeMap<String, String>,
}
