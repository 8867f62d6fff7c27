//! The harness of the end-to-end tests, the demo and the benchmark: a real etcd and kube-apiserver,
//! and the workspace's programs running against them.
//!
//! Every server binds to loopback. Child processes and temporary files are removed when their owner
//! is dropped, and also when this process is killed. The API is blocking, and objects are JSON
//! values, so that tests check what is stored independently of the decoders under test.

mod background_server;
mod client;
mod command;
mod control_plane;
mod crds;
mod daemon;
mod mock_estimator;
mod paths;
mod process;
mod proxy;
mod test_env;
mod volume;
mod wait;

pub use self::{
    background_server::*, client::*, command::*, control_plane::*, crds::*, daemon::*,
    mock_estimator::*, paths::*, process::*, proxy::*, test_env::*, volume::*, wait::*,
};
