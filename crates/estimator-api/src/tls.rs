//! TLS configuration from PEM files. The files are read again for each new connection, so that
//! certificate rotation needs no restart.

use std::{
    fmt::Display,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Error, Result, anyhow, ensure};
use parking_lot::Mutex;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::WebPkiClientVerifier,
    sign::{CertifiedKey, SingleCertAndKey},
    version::TLS13,
};

const ALPN_HTTP2: &[u8] = b"h2";

/// The TLS flags of a client or a server. An empty path means unset, as in Karmada.
#[derive(Clone, Debug, Default)]
pub struct TlsFiles {
    /// The CA that must have signed the peer's certificate.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// Accept any peer, even if `ca` is set.
    pub skip_verify: bool,
}

impl TlsFiles {
    /// Returns `None` for plaintext.
    pub fn load_client_tls(&self) -> Result<Option<ClientTls>> {
        const CERT_FLAG: &str = "--scheduler-estimator-cert-file";
        let files = self.validate(CERT_FLAG, "--scheduler-estimator-key-file")?;
        if files.ca.is_some() || files.skip_verify {
            return ReloadingConfig::new(files, build_client_config).map(Some);
        }
        ensure!(files.cert.is_none(), missing_flag(CERT_FLAG, "--scheduler-estimator-ca-file"));
        Ok(None)
    }

    /// Returns `None` for plaintext.
    pub fn load_server_tls(&self) -> Result<Option<ServerTls>> {
        const CERT_FLAG: &str = "--grpc-auth-cert-file";
        let files = self.validate(CERT_FLAG, "--grpc-auth-key-file")?;
        if files.cert.is_some() {
            return ReloadingConfig::new(files, build_server_config).map(Some);
        }
        ensure!(files.ca.is_none(), missing_flag("--grpc-client-ca-file", CERT_FLAG));
        Ok(None)
    }

    /// Drops empty paths, and checks that `cert` and `key` are set together.
    fn validate(&self, cert_flag: &str, key_flag: &str) -> Result<Self> {
        let [ca, cert, key] =
            self.paths().map(|path| path.clone().filter(|path| !path.as_os_str().is_empty()));
        ensure!(cert.is_none() || key.is_some(), missing_flag(cert_flag, key_flag));
        ensure!(key.is_none() || cert.is_some(), missing_flag(key_flag, cert_flag));
        Ok(Self { ca, cert, key, skip_verify: self.skip_verify })
    }

    fn paths(&self) -> [&Option<PathBuf>; 3] {
        [&self.ca, &self.cert, &self.key]
    }

    /// Modification times would miss a Secret volume's update, which swaps a symlink.
    fn hash_contents(&self) -> u64 {
        berth_api::hash_value(self.paths().map(|path| fs::read(path.as_ref()?).ok()))
    }

    /// Returns `None` if the peer is not verified.
    fn load_roots(&self) -> Result<Option<RootCertStore>> {
        let Some(path) = &self.ca else { return Ok(None) };
        let mut roots = RootCertStore::empty();
        for certificate in load_certificates(path)? {
            roots.add(certificate).map_err(invalid_file(path, "a CA certificate"))?;
        }
        Ok((!self.skip_verify).then_some(roots))
    }

    fn load_identity(&self) -> Result<Option<Arc<SingleCertAndKey>>> {
        let (Some(cert), Some(path)) = (&self.cert, &self.key) else { return Ok(None) };
        let chain = load_certificates(cert)?;
        let key = PrivateKeyDer::from_pem_file(path)
            .map_err(invalid_file(path, "a PEM file with an unencrypted key"))?;
        let pair = CertifiedKey::from_der(chain, key, &crypto_provider())
            .map_err(invalid_file(cert, "an X.509 v3 certificate that matches the key"))?;
        Ok(Some(Arc::new(pair.into())))
    }
}

fn load_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    const EXPECTED: &str = "a PEM file with a certificate";
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(invalid_file(path, EXPECTED)("no certificate found")),
        found => found.map_err(invalid_file(path, EXPECTED)),
    }
}

fn missing_flag(given: &str, missing: &str) -> Error {
    anyhow!("{given} is set without {missing}; set both or neither")
}

fn invalid_file<E: Display>(path: &Path, expected: &str) -> impl Fn(E) -> Error {
    move |cause| anyhow!("{} cannot be used for TLS ({cause}); expected {expected}", path.display())
}

#[expect(deprecated, reason = "kube uses ring, and panics if a second provider is compiled in")]
fn crypto_provider() -> Arc<CryptoProvider> {
    crypto::ring::default_provider().into()
}

fn build_client_config(files: &TlsFiles) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?;
    let builder = match files.load_roots()? {
        Some(roots) => builder.with_root_certificates(roots),
        None => {
            let verifier = InsecureVerifier(crypto_provider().signature_verification_algorithms);
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        }
    };
    let mut config = match files.load_identity()? {
        Some(identity) => builder.with_client_cert_resolver(identity),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![ALPN_HTTP2.into()];
    Ok(config)
}

fn build_server_config(files: &TlsFiles) -> Result<ServerConfig> {
    let verifier = match files.load_roots()? {
        Some(roots) => {
            WebPkiClientVerifier::builder_with_provider(roots.into(), crypto_provider()).build()?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(crypto_provider())
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(files.load_identity()?.context("the server has no certificate")?);
    config.alpn_protocols = vec![ALPN_HTTP2.into()];
    Ok(config)
}

pub type ClientTls = Arc<ReloadingConfig<ClientConfig>>;
pub type ServerTls = Arc<ReloadingConfig<ServerConfig>>;

#[derive(Debug)]
pub struct ReloadingConfig<C> {
    files: TlsFiles,
    build: fn(&TlsFiles) -> Result<C>,
    /// The last hash of the files, and the last valid configuration.
    last: Mutex<(u64, Arc<C>)>,
}

impl<C> ReloadingConfig<C> {
    fn new(files: TlsFiles, build: fn(&TlsFiles) -> Result<C>) -> Result<Arc<Self>> {
        let last = Mutex::new((files.hash_contents(), build(&files)?.into()));
        Ok(Self { files, build, last }.into())
    }

    /// Keeps the last valid configuration on error: a rotation may replace `cert` before `key`.
    pub(crate) fn reload(&self) -> Arc<C> {
        let (last_hash, config) = &mut *self.last.lock();
        let hash = self.files.hash_contents();
        if std::mem::replace(last_hash, hash) != hash {
            match (self.build)(&self.files) {
                Ok(reloaded) => {
                    *config = reloaded.into();
                    tracing::info!("reloaded the TLS files for new connections");
                }
                Err(error) => tracing::warn!("keeping the previous TLS configuration: {error}"),
            }
        }
        config.clone()
    }
}

/// Accepts any certificate, and verifies only that the server has its key.
#[derive(Debug)]
struct InsecureVerifier(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for InsecureVerifier {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
