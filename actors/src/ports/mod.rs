//! Everything outside the process. A method is about one API call, so that the simulator runs all the logic above.

mod cloud;
mod cluster;
mod kind;
mod read_only;

pub(crate) use cloud::EC2_CONSISTENCY_HORIZON;
pub use cloud::{Cloud, CloudError, CloudFailure};
pub use cluster::{Cluster, ClusterError, Json, ListQuery, ObjectKey, Page, Part, Preconditions, WatchEvent};
pub use kind::{Kind, NodeClassKind};
pub use read_only::ReadOnly;
