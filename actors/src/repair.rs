//! Node repair. It spares no pod, so each Node is read from the API server itself first.

use std::collections::BTreeMap;
use std::time::Duration;

use tracing::warn;

use crate::guard::guard;
use crate::ledger::Repair;
use crate::ports::Kind;
use crate::recorder::About;
use crate::services::Services;

const EVERY: Duration = Duration::from_secs(10);

pub(crate) async fn run(services: &Services) {
    if !services.config.gates.node_repair {
        return;
    }
    loop {
        tokio::time::sleep(EVERY).await;
        let mut verified = BTreeMap::new();
        for Repair { target, epidemic, .. } in services.ledger.repairs().await {
            let node = &target.node.meta;
            if let Some(epidemic) = epidemic {
                for about in [About::object(Kind::NODE, node), About::object(Kind::NODE_CLAIM, &target.claim.meta)] {
                    services.recorder.warning(about, "NodeRepairBlocked", format!("The node stays: {epidemic}"));
                }
            } else if guard("repair-verified") {
                match services.refresh(&*target.node).await {
                    Ok(read) => verified.extend(read.map(|read| (read.meta.name, read.meta.version))),
                    Err(error) => warn!(node = %node.name, %error, "cannot verify an unhealthy node"),
                }
            }
        }
        services.ledger.repair(verified).await;
    }
}
