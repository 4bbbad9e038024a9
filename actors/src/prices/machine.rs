use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::Market;
use tenon_ec2::wire::{InstanceShape, SpotPrice, ZoneOffering};
use tenon_model::{Price, Symbol, after};

use crate::classes::Schedule;
use crate::clock::Backoff;
use crate::ports::{CloudError, CloudFailure};
use crate::shell::Machine;

const REFRESH: Duration = Duration::from_secs(12 * 60 * 60);
/// How long the first market waits for real prices once it has all else.
const PRICE_GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Feed {
    Shapes,
    Offerings,
    OnDemandPrices,
    SpotPrices,
}

impl Feed {
    /// Prices have a built-in stand-in. What a region sells has none.
    fn is_essential(self) -> bool {
        matches!(self, Self::Shapes | Self::Offerings)
    }

    fn retry(self) -> Backoff {
        Backoff::seconds(1, if self.is_essential() { 60 } else { 60 * 60 })
    }
}

pub(super) enum Reading {
    Shapes(Vec<InstanceShape>),
    Offerings(Vec<ZoneOffering>),
    OnDemandPrices(Vec<(Symbol, Price)>),
    SpotPrices(Vec<SpotPrice>),
}

#[derive(Debug, PartialEq)]
pub(super) enum Effect {
    Read(Feed),
    /// An error only while there has never been a market.
    Tell(Result<Arc<Market>, CloudError>),
}

#[derive(Default)]
struct Progress {
    schedule: Schedule,
    has_answered: bool,
    has_delivered: bool,
}

pub(super) struct Prices {
    feeds: BTreeMap<Feed, Progress>,
    market: Arc<Market>,
    /// When the essential feeds had both delivered.
    usable_since: Option<Timestamp>,
    told: Option<Arc<Market>>,
    untold_error: Option<CloudError>,
}

impl Prices {
    pub fn new(market: Market, isolated_vpc: bool) -> Self {
        let all = [Feed::Shapes, Feed::Offerings, Feed::OnDemandPrices, Feed::SpotPrices];
        let reachable = all.into_iter().filter(|feed| !(isolated_vpc && *feed == Feed::OnDemandPrices));
        let feeds = reachable.map(|feed| (feed, Progress::default())).collect();
        Self { feeds, market: Arc::new(market), usable_since: None, told: None, untold_error: None }
    }

    fn take(&mut self, reading: Reading) -> Result<(), CloudError> {
        let mut market = Market::clone(&self.market);
        match reading {
            Reading::Shapes(shapes) if !shapes.is_empty() => market.set_shapes(shapes),
            Reading::Offerings(offerings) if !offerings.is_empty() => market.set_offerings(offerings),
            Reading::OnDemandPrices(prices) if !prices.is_empty() => market.merge_on_demand_prices(prices),
            Reading::SpotPrices(prices) if !prices.is_empty() => market.merge_spot_prices(prices),
            _ => return Err(CloudError::new(CloudFailure::Unavailable, "EmptyListing", "EC2 listed nothing")),
        }
        if market != *self.market {
            self.market = Arc::new(market);
        }
        Ok(())
    }
}

impl Machine for Prices {
    type Event = (Feed, Result<Reading, CloudError>);
    type Effect = Effect;

    fn handle(&mut self, (feed, reading): Self::Event, now: Timestamp) {
        let result = reading.and_then(|reading| self.take(reading));
        let Some(progress) = self.feeds.get_mut(&feed) else { return };
        progress.has_answered = true;
        match result {
            Ok(()) => {
                progress.has_delivered = true;
                progress.schedule.repeat_after(REFRESH, now);
            }
            Err(error) => {
                progress.schedule.retry(feed.retry(), now);
                if feed.is_essential() && !progress.has_delivered {
                    self.untold_error = Some(error);
                }
            }
        }
        if self.feeds.iter().all(|(feed, progress)| progress.has_delivered || !feed.is_essential()) {
            self.usable_since.get_or_insert(now);
        }
    }

    fn tells_of_failure((_, reading): &Self::Event) -> bool {
        reading.is_err()
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        let mut deadline = None;
        for (feed, progress) in &mut self.feeds {
            if progress.schedule.start(now, &mut deadline) {
                effects.push(Effect::Read(*feed));
            }
        }
        effects.extend(self.untold_error.take().map(|error| Effect::Tell(Err(error))));
        let Some(grace_ends) = self.usable_since.map(|since| after(since, PRICE_GRACE)) else { return deadline };
        if now < grace_ends && !self.feeds.values().all(|progress| progress.has_answered) {
            return deadline.into_iter().chain([grace_ends]).min();
        }
        if self.told.as_ref().is_none_or(|told| !Arc::ptr_eq(told, &self.market)) {
            self.told = Some(self.market.clone());
            effects.push(Effect::Tell(Ok(self.market.clone())));
        }
        deadline
    }
}

#[cfg(test)]
mod tests {
    use tenon_ec2::Overheads;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// The effects in words, and the next deadline.
    fn poll(prices: &mut Prices, second: i64) -> (String, Option<i64>) {
        let mut effects = Vec::new();
        let deadline = prices.poll(at(second), &mut effects);
        let word = |effect: &Effect| match effect {
            Effect::Read(feed) => format!("{feed:?}"),
            Effect::Tell(Ok(_)) => "market".into(),
            Effect::Tell(Err(error)) => error.code.clone(),
        };
        (effects.iter().map(word).collect::<Vec<_>>().join(" "), deadline.map(Timestamp::as_second))
    }

    fn fresh(isolated_vpc: bool) -> Prices {
        Prices::new(Market::new("us-east-1", Overheads { vm_memory: 0.075, reserved_enis: 0 }), isolated_vpc)
    }

    fn started() -> Prices {
        let mut prices = fresh(false);
        assert_eq!(poll(&mut prices, 0), ("Shapes Offerings OnDemandPrices SpotPrices".into(), None));
        prices
    }

    fn deliver_essentials(prices: &mut Prices, second: i64) {
        let shape = InstanceShape { name: "m5.large".into(), ..InstanceShape::default() };
        prices.handle((Feed::Shapes, Ok(Reading::Shapes(vec![shape]))), at(second));
        let offering = ZoneOffering { instance_type: "m5.large".into(), zone: "a".into() };
        prices.handle((Feed::Offerings, Ok(Reading::Offerings(vec![offering]))), at(second));
    }

    fn on_demand(price: u64) -> (Feed, Result<Reading, CloudError>) {
        (Feed::OnDemandPrices, Ok(Reading::OnDemandPrices(vec![("m5.large".into(), Price(price))])))
    }

    fn denied(feed: Feed) -> (Feed, Result<Reading, CloudError>) {
        (feed, Err(CloudError::new(CloudFailure::Refused, "AccessDenied", "no")))
    }

    #[test]
    fn the_first_market_waits_for_prices_but_not_for_long() {
        let mut prices = started();
        deliver_essentials(&mut prices, 1);
        assert_eq!(poll(&mut prices, 1), (String::new(), Some(6)));
        assert_eq!(poll(&mut prices, 6).0, "market");
        prices.handle(on_demand(1), at(30));
        assert_eq!(poll(&mut prices, 30).0, "market");
    }

    #[test]
    fn a_price_feed_that_has_failed_is_not_waited_for_and_is_retried_ever_more_slowly() {
        let mut prices = started();
        deliver_essentials(&mut prices, 0);
        prices.handle(on_demand(1), at(0));
        prices.handle(denied(Feed::SpotPrices), at(0));
        assert_eq!(poll(&mut prices, 0), ("market".into(), Some(1)));
        assert_eq!(poll(&mut prices, 1).0, "SpotPrices");
        prices.handle(denied(Feed::SpotPrices), at(1));
        assert_eq!(poll(&mut prices, 1), (String::new(), Some(3)));
    }

    #[test]
    fn a_refresh_that_fails_is_empty_or_finds_nothing_new_changes_nothing() {
        let mut prices = started();
        deliver_essentials(&mut prices, 0);
        prices.handle(on_demand(1), at(0));
        assert_eq!(poll(&mut prices, 5), ("market".into(), Some(43_200)));
        assert_eq!(poll(&mut prices, 43_200).0, "Shapes Offerings OnDemandPrices");
        prices.handle((Feed::Shapes, Ok(Reading::Shapes(Vec::new()))), at(43_200));
        prices.handle(denied(Feed::Offerings), at(43_200));
        prices.handle(on_demand(1), at(43_200));
        assert_eq!(poll(&mut prices, 43_200), (String::new(), Some(43_201)));
    }

    #[test]
    fn without_shapes_there_is_no_market_and_the_cause_is_told() {
        let mut prices = started();
        prices.handle(denied(Feed::Shapes), at(0));
        assert_eq!(poll(&mut prices, 0).0, "AccessDenied");
        assert_eq!(poll(&mut prices, 60).0, "Shapes");
    }

    #[test]
    fn an_isolated_vpc_never_calls_the_pricing_api() {
        assert_eq!(poll(&mut fresh(true), 0).0, "Shapes Offerings SpotPrices");
    }
}
