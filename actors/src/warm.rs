//! What a replica keeps ready outside any term, so that as a new leader it can launch before AWS has answered a call.

use std::sync::Arc;

use tenon_ec2::Market;
use tokio::sync::watch::Sender;

use crate::classes::{self, Inheritance};
use crate::ports::CloudError;
use crate::services::Services;
use crate::{prices, shifts};

#[derive(Default)]
pub(crate) struct Warm {
    /// An error only while there has never been a market.
    pub market: Sender<Option<Result<Arc<Market>, CloudError>>>,
    pub classes: Sender<Arc<Inheritance>>,
}

/// For the life of the process. It only reads.
pub(crate) async fn keep(services: &Services) {
    futures::join!(prices::run(services), classes::prepare_for_takeover(services), shifts::follow(services));
}
