use berth_kube_util::root_cause;
use tonic::{Code, Status};

#[derive(Clone, Debug)]
pub enum CallError {
    /// The cluster's estimator has neither a Service nor a DNS name.
    Absent,
    Unavailable(String),
    Timeout,
    /// The estimator is reachable, but returned an error for this request.
    Declined(String),
}

/// Karmada's estimator returns `Unknown` both for a request that it rejects and when it is broken.
/// The probe that follows a declined call distinguishes the two.
impl From<Status> for CallError {
    fn from(status: Status) -> Self {
        match (std::error::Error::source(&status), status.code()) {
            (Some(_), _) => Self::Unavailable(root_cause(&status)),
            (None, Code::Unavailable) => Self::Unavailable(status.message().into()),
            (None, _) => Self::Declined(status.message().into()),
        }
    }
}
