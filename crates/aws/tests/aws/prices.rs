//! On-demand and spot prices.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_actors::ports::Cloud;
use tenon_ec2::wire::SpotPrice;
use tenon_model::Price;

use crate::scenario::{Scenario, with_cloud};

fn product(instance_type: &str, price_per_unit: Value) -> String {
    let terms =
        json!({"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": {"pricePerUnit": price_per_unit}}}}});
    json!({"product": {"attributes": {"instanceType": instance_type}}, "terms": terms}).to_string()
}

fn query(tenancy: &str, family: &str) -> Value {
    let terms = [
        ("regionCode", "us-east-1"),
        ("operatingSystem", "Linux"),
        ("preInstalledSw", "NA"),
        ("capacitystatus", "Used"),
        ("marketoption", "OnDemand"),
        ("tenancy", tenancy),
        ("productFamily", family),
    ];
    let filters = terms.map(|(field, value)| json!({"Type": "TERM_MATCH", "Field": field, "Value": value}));
    json!({"ServiceCode": "AmazonEC2", "MaxResults": 100, "Filters": filters})
}

#[test]
fn on_demand_prices_come_from_two_queries_and_skip_unusable_items() {
    with_cloud(async |server, cloud| {
        let mut unusable = ["0.0000000000", "-1", "inf", "free"].map(|usd| product("x", json!({"USD": usd}))).to_vec();
        unusable.extend(["not JSON".into(), "{}".into()]);
        server.reply(200, json!({"PriceList": unusable, "NextToken": "2"}));
        server.reply(200, json!({"PriceList": [product("m5.large", json!({"USD": "0.0960000000"}))]}));
        server.reply(200, json!({"PriceList": [product("m5.metal", json!({"USD": "4.6080000000"}))]}));
        let expected = [("m5.large".into(), Price(96_000_000)), ("m5.metal".into(), Price(4_608_000_000))];
        assert_eq!(cloud.on_demand_prices().await.unwrap(), expected);

        let [shared, second_page, metal] = server.take();
        assert_eq!(shared.header("x-amz-target"), Some("AWSPriceListService.GetProducts"));
        assert_eq!(shared.json(), query("Shared", "Compute Instance"));
        assert_eq!(second_page.json()["NextToken"], "2");
        assert_eq!(metal.json(), query("Dedicated", "Compute Instance (bare metal)"));
    });
}

fn assert_priced_by(region: &str, host_region: &str, currency: &str) {
    Scenario::new().set("AWS_REGION", region).with_cloud(async |server, cloud| {
        server.reply(200, json!({"PriceList": [product("m5.large", json!({currency: "0.5"}))]}));
        server.reply(200, json!({}));
        assert_eq!(cloud.on_demand_prices().await.unwrap(), [("m5.large".into(), Price(500_000_000))]);
        let [call, _] = server.take();
        assert_eq!(call.signed_as(), ["static-key", host_region, "pricing"]);
        assert_eq!(call.json()["Filters"][0]["Value"], region);
    });
}

#[test]
fn asia_pacific_is_priced_by_mumbai() {
    assert_priced_by("ap-northeast-1", "ap-south-1", "USD");
}

#[test]
fn europe_is_priced_by_frankfurt() {
    assert_priced_by("eu-west-1", "eu-central-1", "USD");
}

#[test]
fn china_is_priced_by_ningxia_in_yuan() {
    assert_priced_by("cn-north-1", "cn-northwest-1", "CNY");
}

#[test]
fn other_regions_are_priced_by_virginia() {
    assert_priced_by("sa-east-1", "us-east-1", "USD");
}

fn assert_unpriced(region: &str) {
    Scenario::new().set("AWS_REGION", region).with_cloud(async |server, cloud| {
        assert_eq!(cloud.on_demand_prices().await.unwrap(), []);
        assert!(server.requests().is_empty());
    });
}

#[test]
fn govcloud_asks_for_no_prices() {
    assert_unpriced("us-gov-west-1");
}

#[test]
fn an_isolated_partition_asks_for_no_prices() {
    assert_unpriced("eu-isoe-west-1");
}

#[test]
fn spot_prices_are_those_in_force_now() {
    with_cloud(async |server, cloud| {
        server.ec2("DescribeSpotPriceHistory", "<nextToken>2</nextToken>");
        server.ec2(
            "DescribeSpotPriceHistory",
            "<spotPriceHistorySet>
               <item><instanceType>m5.large</instanceType><availabilityZone>us-east-1a</availabilityZone>
                 <spotPrice>0.043700</spotPrice><timestamp>2026-08-01T10:00:00.000Z</timestamp></item>
               <item><instanceType>c5.large</instanceType><availabilityZone>us-east-1a</availabilityZone></item>
             </spotPriceHistorySet><nextToken/>",
        );
        let expected = SpotPrice {
            instance_type: "m5.large".into(),
            zone: "us-east-1a".into(),
            price: Price(43_700_000),
            since: "2026-08-01T10:00:00Z".parse().unwrap(),
        };
        let before = Timestamp::now().as_second();
        assert_eq!(cloud.spot_prices().await.unwrap(), [expected]);

        let [first, second] = server.take();
        let start: String = first.parameter("StartTime").unwrap();
        assert!(start.parse::<Timestamp>().unwrap().as_second() >= before);
        second.assert_form(&format!(
            "Action=DescribeSpotPriceHistory
             StartTime={start}
             ProductDescription.1=Linux/UNIX
             ProductDescription.2=Linux/UNIX (Amazon VPC)
             MaxResults=1000
             NextToken=2"
        ));
    });
}
