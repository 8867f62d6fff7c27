//! Runs an async server from blocking code.

use std::{io, thread};

use tokio::{net::TcpListener, sync::oneshot};

/// A server on a loopback port, in a dedicated thread. Dropping it closes every connection.
pub struct BackgroundServer {
    pub port: u16,
    _shutdown: oneshot::Sender<()>,
}

impl BackgroundServer {
    pub fn spawn<F: Future>(
        server: impl FnOnce(TcpListener) -> F + Send + 'static,
    ) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let (port, (sender, receiver)) = (listener.local_addr()?.port(), oneshot::channel());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! {
                    _ = server(TcpListener::from_std(listener)?) => io::Result::Ok(()),
                    _ = receiver => Ok(()),
                }
            })
        });
        Ok(Self { port, _shutdown: sender })
    }
}
