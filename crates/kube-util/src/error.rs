//! Classification and formatting of `kube::Error`.

use std::error::Error;

use kube::core::Status;

/// A write was not sent because the fence is closed.
#[derive(Debug, thiserror::Error)]
#[error("this process no longer holds the Lease")]
pub struct NotLeaderError;

/// A `kube::Error` that displays as [`KubeErrorExt::message`], for use in an error chain.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message())]
pub struct RequestError(pub kube::Error);

pub trait KubeErrorExt {
    /// The HTTP status code, or `None` if there was no response.
    fn status_code(&self) -> Option<u16>;

    fn is_not_leader(&self) -> bool;

    /// The text for users. kube's own `Display` includes a `Debug` dump of the status.
    fn message(&self) -> String;
}

impl KubeErrorExt for kube::Error {
    fn status_code(&self) -> Option<u16> {
        if let Self::Api(status) = self { Some(status.code) } else { None }
    }

    fn is_not_leader(&self) -> bool {
        matches!(self, Self::Service(error) if error.is::<NotLeaderError>())
    }

    fn message(&self) -> String {
        match self {
            Self::Api(status) => status.message.clone(),
            Self::SerdeError(error) => format!("invalid response from the API server: {error}"),
            Self::BuildRequest(error) => error.to_string(),
            _ if self.is_not_leader() => NotLeaderError.to_string(),
            _ => format!("no response from the API server: {}", root_cause(self)),
        }
    }
}

/// The error of a response with this status.
pub fn status_error(code: u16, reason: &str, message: &str) -> kube::Error {
    kube::Error::Api(Status::failure(message, reason).with_code(code).boxed())
}

/// The message of the innermost error, which is the most specific one.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
