//! Karmada's resource detector, which runs in its controller manager before the scheduler: it
//! selects a policy for each resource template and creates or updates the binding.

mod binding;
mod policy;
mod policy_index;
mod reconcile;
mod template;

pub use policy::PropagationPolicy;
pub(crate) use reconcile::Detector;
pub use template::ResourceTemplate;
