//! The client and server transport, with optional TLS.

use std::{io, time::Duration};

use anyhow::{Context, Result};
use futures::StreamExt;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tonic::transport::{
    Channel, Endpoint, Server,
    server::{Connected, TcpIncoming},
};

use crate::{
    convert::pb::estimator_server::{Estimator, EstimatorServer},
    tls::{ClientTls, ServerTls},
};

/// Covers the TCP and TLS handshakes together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The client pings only during a call, because grpc-go closes an idle connection that pings more
/// often than every five minutes.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Returns a channel that connects on its first call, and reconnects after a failure. It sets no
/// timeout on calls. Requires a Tokio runtime.
pub fn connect_lazy(host: &str, port: u16, tls: Option<&ClientTls>) -> Result<Channel> {
    let invalid_host = || format!("{host:?} is neither a host name nor an IP address");
    let name = ServerName::try_from(host.to_owned()).with_context(invalid_host)?;
    let authority = if host.contains(':') { format!("[{host}]") } else { host.into() };
    let scheme = if tls.is_some() { "https" } else { "http" };
    let endpoint = Endpoint::from_shared(format!("{scheme}://{authority}:{port}"))
        .with_context(invalid_host)?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(KEEPALIVE_INTERVAL);
    let Some(tls) = tls.cloned() else { return Ok(endpoint.connect_lazy()) };

    let connect = tower::service_fn(move |_| {
        let (name, connector) = (name.clone(), TlsConnector::from(tls.reload()));
        async move {
            let tcp = TcpStream::connect((&*name.to_str(), port)).await?;
            tcp.set_nodelay(true)?;
            connector.connect(name, tcp).await.map(TokioIo::new)
        }
    });
    Ok(endpoint.connect_with_connector_lazy(connect))
}

/// Serves until `shutdown` completes and the in-flight calls finish.
pub async fn serve(
    estimator: impl Estimator,
    listener: TcpListener,
    tls: Option<ServerTls>,
    shutdown: impl Future<Output = ()>,
) -> Result<(), tonic::transport::Error> {
    // Handshakes run concurrently, so that a stalled client blocks no other.
    let connections = (TcpIncoming::from(listener).with_nodelay(Some(true)))
        .filter_map(skip_accept_error)
        .map(|tcp| negotiate_tls(tcp, tls.clone()))
        .buffer_unordered(usize::MAX)
        .filter_map(async |connection| connection.map(io::Result::Ok));
    let server = Server::builder().http2_keepalive_interval(Some(KEEPALIVE_INTERVAL));
    let service = EstimatorServer::new(estimator);
    server.serve_with_incoming_shutdown(service, connections, shutdown).await
}

/// A plaintext or TLS stream. Erasing its type compiles the HTTP/2 server once, not twice.
trait ServerStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ServerStream for T {}

impl Connected for Box<dyn ServerStream> {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

async fn skip_accept_error(accepted: io::Result<TcpStream>) -> Option<TcpStream> {
    // Probably out of file descriptors, so an immediate retry would fail too.
    if let Err(error) = &accepted {
        tracing::debug!("cannot accept a connection: {error}");
        sleep(ACCEPT_BACKOFF).await;
    }
    accepted.ok()
}

async fn negotiate_tls(tcp: TcpStream, tls: Option<ServerTls>) -> Option<Box<dyn ServerStream>> {
    let Some(tls) = tls else { return Some(Box::new(tcp)) };
    let peer = tcp.peer_addr().ok()?;
    let handshake = timeout(CONNECT_TIMEOUT, TlsAcceptor::from(tls.reload()).accept(tcp)).await;
    let log_error = |error: &io::Error| match error.kind() {
        io::ErrorKind::InvalidData => tracing::warn!(%peer, "TLS handshake failed: {error}"),
        // A TCP probe disconnects without a handshake.
        _ => tracing::debug!(%peer, "no TLS handshake: {error}"),
    };
    Some(Box::new(handshake.ok()?.inspect_err(log_error).ok()?))
}
