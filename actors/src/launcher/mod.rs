//! Turns a claim into an instance, in two steps so that the request can be stored between them.

mod holds;
mod launch;
mod overlay;
mod pacer;
mod shortages;
mod templates;
#[cfg(test)]
mod tests;

use std::rc::Rc;

pub(crate) use launch::Launcher;
pub(crate) use overlay::OverlayScope;
pub(crate) use shortages::Shortages;
pub(crate) use templates::Templates;
use tenon_model::{Labels, Resources, Symbol};

use crate::services::Services;
use crate::{classes, shifts};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Launched {
    pub provider_id: Symbol,
    pub image_id: String,
    /// Those of the instance type, the zone and the capacity type.
    pub labels: Labels,
    /// The class's hash with its version, and the name of the instance profile.
    pub annotations: Labels,
    pub capacity: Resources,
    pub allocatable: Resources,
}

/// A `reason` is for the claim's `Launched` condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum LaunchFailure {
    /// Nothing was launched, and the pods should be planned again.
    NoCapacity(String),
    /// The class is known to be unusable or gone.
    ClassNotReady(String),
    /// Nothing was launched. The next try is a new attempt.
    Definite { reason: &'static str, message: String },
    /// An instance may exist. The attempt must be kept and replayed.
    Unknown { reason: &'static str, message: String },
}

/// The future runs the classes actor, the class watch, the sweep of launch templates and the news of zonal shifts, for
/// one term.
pub(crate) fn start(services: &Services) -> (Launcher, impl Future<Output = ()>) {
    let Services { cloud, config, clock, shortages, .. } = services;
    let templates = Rc::new(Templates::new(cloud.clone(), config, *clock));
    let (classes, resolving) = classes::start(services, templates.clone());
    let launcher = Launcher::new(cloud.clone(), config, *clock, shortages.clone(), classes, templates.clone());
    let launcher = launcher.with_metrics(services.metrics.clone());
    let running = async move {
        futures::join!(resolving, templates.sweep_for_ever(), shifts::announce(services));
    };
    (launcher, running)
}
