//! Both ports in memory: an API server with its controllers and scheduler, kubelets, and EC2.
//!
//! [`Simulation`] runs the real controller against all of them in virtual time. [`attach`] gives the cloud and the
//! kubelets to a real control plane. [`history`] makes up faults from a seed, and judges what the controller does.

mod api_server;
mod attach;
mod cloud;
mod control_plane;
mod dozing;
mod faults;
pub mod history;
mod journal;
mod json;
pub mod kinds;
mod kubelet;
mod machines;
mod observer;
mod scheduler;
mod simulation;
mod sync;
#[cfg(test)]
mod tests;
mod time;
mod timeline;
mod watch_faults;

pub use api_server::{ApiServer, Change, Object};
pub use attach::{attach, unattached};
pub use cloud::{Instance, Shortage, StatusCheck};
pub use control_plane::pods_wanted;
pub use faults::{Call, Fault, Replica, Verb};
pub use machines::Machines;
pub use scheduler::LateBinding;
pub use simulation::Simulation;
pub use timeline::{Entry, workload_of};

const KUBERNETES_VERSION: &str = "1.34";
/// `simulated`, in base64.
const CERTIFICATE_AUTHORITY: &str = "c2ltdWxhdGVk";
