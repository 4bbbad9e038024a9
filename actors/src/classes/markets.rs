//! The market that classes sell from: EC2's, with prices from NodeOverlays for the types that have none.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_model::{Overlay, Price, PriceChange, Symbol, keys};

use super::machine::Event;
use crate::mailbox::Mailbox;
use crate::ports::Kind;
use crate::services::Services;
use crate::watch::{self, Change, Seen};

type Prices = Vec<(Symbol, Price)>;

/// Only an overlay that names its types and nothing else, and sets a price outright, puts them on sale.
fn stated_prices(overlay: &Overlay) -> Option<Prices> {
    let Some(PriceChange::To(price)) = overlay.price else { return None };
    let names = overlay.requirements.get(keys::INSTANCE_TYPE)?.listed()?;
    let is_plain = overlay.problem.is_none() && overlay.requirements.iter().count() == 1;
    is_plain.then(|| names.iter().map(|name| (name.clone(), price)).collect())
}

pub(super) async fn follow(services: &Services, mailbox: &Mailbox<Event>) {
    let by_overlay = RefCell::new(BTreeMap::<Symbol, Prices>::new());
    let publish = async || {
        let Some(mut market) = services.warm.market.borrow().clone() else { return };
        let stated: BTreeMap<_, _> = by_overlay.borrow().values().flatten().cloned().collect();
        if let Some(market) = market.as_mut().ok().filter(|_| !stated.is_empty()) {
            Arc::make_mut(market).set_stated_prices(stated);
        }
        mailbox.send(Event::Market(market)).await;
    };
    let follow_ec2 = async {
        let mut markets = services.warm.market.subscribe();
        markets.mark_changed();
        while markets.changed().await.is_ok() {
            publish().await;
        }
    };
    let deliver = async |change: Change<Prices>| {
        let (mut known, changed) = match change {
            Change::Listed { objects, .. } => (BTreeMap::new(), objects),
            Change::Watched(seen) | Change::Replied(seen) => (by_overlay.borrow().clone(), vec![seen]),
        };
        for Seen { key, value, .. } in changed {
            known.remove(&key);
            known.extend(value.map(|prices| (key, prices)));
        }
        if by_overlay.replace(known.clone()) != known {
            publish().await;
        }
    };
    let follow_overlays = async {
        if services.config.gates.node_overlay {
            let read = |json: &str| tenon_api::read_overlay(json).map(|overlay| stated_prices(&overlay));
            watch::follow(&*services.cluster, Kind::NODE_OVERLAY, read, deliver).await;
        }
    };
    futures::join!(follow_ec2, follow_overlays);
}
