//! Installs, removes and checks the estimators of member clusters.

mod args;
mod credentials;
mod installer;
mod objects;
mod servers;
mod status;

pub use args::{HostArgs, InstallArgs, TargetArgs};
pub use credentials::find_tls_volume;
pub use installer::{EstimatorInstaller, collect_all};
pub use objects::ManagedObject;
pub use servers::{connect_host, connect_karmada};
pub use status::{EstimatorStatus, InstallState, check_scheduler_flags, get_estimator_status};
