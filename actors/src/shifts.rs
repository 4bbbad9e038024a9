//! The zones that Application Recovery Controller has shifted the cluster away from. Nothing is launched, tagged or
//! terminated in one, as such calls are apt to hang or fail there.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::wire::ZonalShift;
use tenon_model::Symbol;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::ledger::Exposure;
use crate::ports::{CloudError, CloudFailure, Kind};
use crate::recorder::About;
use crate::services::Services;

const READ_EVERY: Duration = Duration::from_secs(30);
/// How long a replica that has just started holds its calls back for the first answer.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Reading {
    is_awaited: bool,
    shifts: Vec<ZonalShift>,
}

#[derive(Clone, Default)]
pub(crate) struct Shifts(watch::Sender<Reading>);

impl Shifts {
    pub fn zone_ids(&self, now: Timestamp) -> BTreeSet<Symbol> {
        let reading = self.0.borrow();
        let in_force = reading.shifts.iter().filter(|shift| shift.until.is_none_or(|end| now < end));
        in_force.map(|shift| shift.zone_id.clone()).collect()
    }

    pub async fn await_first_reading(&self) {
        // The sender is alive, so this cannot fail.
        let _ = self.0.subscribe().wait_for(|reading| !reading.is_awaited).await;
    }
}

impl Services {
    pub async fn is_shifted(&self, zone_id: Option<&Symbol>) -> bool {
        self.shortages.shifts.await_first_reading().await;
        zone_id.is_some_and(|id| self.shortages.shifts.zone_ids(self.clock.now()).contains(id))
    }
}

/// For the life of the process. After a failure the last answer stands, each shift until it expires.
pub(crate) async fn follow(services: &Services) {
    if !services.config.zonal_shift {
        return;
    }
    let reading = &services.shortages.shifts.0;
    reading.send_modify(|reading| reading.is_awaited = true);
    let lose_patience = async {
        sleep(PATIENCE).await;
        reading.send_modify(|reading| reading.is_awaited = false);
    };
    let keep_reading = async {
        let mut cluster_arn = None;
        loop {
            match read(services, &mut cluster_arn).await {
                Ok(shifts) => drop(reading.send_replace(Reading { is_awaited: false, shifts })),
                Err(error) => warn!(%error, "cannot read zonal shifts; is zonal shift enabled on the EKS cluster?"),
            }
            sleep(READ_EVERY).await;
        }
    };
    futures::join!(lose_patience, keep_reading);
}

/// For one term: tells the ledger of the shifts, and each pool of those that concern it.
pub(crate) async fn announce(services: &Services) {
    if !services.config.zonal_shift {
        return;
    }
    let shifts = &services.shortages.shifts;
    let (mut readings, mut announced) = (shifts.0.subscribe(), BTreeMap::new());
    loop {
        let zone_ids = shifts.zone_ids(services.clock.now());
        for (_, exposure) in announced.extract_if(.., |(_, zone_id), _| !zone_ids.contains(zone_id)) {
            let Exposure { pool, zone, zone_id } = exposure;
            let message = format!("The zonal shift is over: nodes can be launched in {zone} ({zone_id}) again");
            services.recorder.normal(About::object(Kind::NODE_POOL, &pool.meta), "ZonalShiftCleared", message);
        }
        for exposure in services.ledger.shift_zones(zone_ids).await {
            let Exposure { pool, zone, zone_id } = &exposure;
            if announced.insert((pool.meta.uid.clone(), zone_id.clone()), exposure.clone()).is_none() {
                let message = format!("A zonal shift is in force: no node is launched in {zone} ({zone_id})");
                services.recorder.warning(About::object(Kind::NODE_POOL, &pool.meta), "ZonalShiftActive", message);
            }
        }
        // A shift may also expire, and a pool appear, between readings.
        let _ = timeout(READ_EVERY, readings.changed()).await;
    }
}

async fn read(services: &Services, cluster_arn: &mut Option<String>) -> Result<Vec<ZonalShift>, CloudError> {
    if cluster_arn.is_none() {
        *cluster_arn = services.cloud.describe_cluster(&services.config.cluster_name).await?.arn;
    }
    let missing = || CloudError::new(CloudFailure::Refused, "Incomplete", "EKS gives no ARN");
    services.cloud.zonal_shifts(cluster_arn.as_deref().ok_or_else(missing)?).await
}
