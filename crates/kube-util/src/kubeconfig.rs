//! Kubeconfig loading, with errors that state the fix.

use std::path::Path;

use anyhow::{Context, Result, bail};
use kube::config::{Config, KubeConfigOptions, Kubeconfig, KubeconfigError};

/// Resolves a daemon's `--kubeconfig` and `--master`. As in Go, an empty value is unset.
pub async fn load_daemon_config(path: Option<&Path>, master: Option<&str>) -> Result<Config> {
    let master = master.filter(|url| !url.is_empty()).map(|url| {
        let url = if url.contains("://") { url.to_owned() } else { format!("https://{url}") };
        url.parse::<http::Uri>().ok().context("--master is not a URL; use https://host:port")
    });
    let master = master.transpose()?;
    let mut config = match (path.filter(|path| !path.as_os_str().is_empty()), &master) {
        (Some(path), _) => load_kubeconfig(Some(path), None).await?,
        (None, Some(master)) => Config::new(master.clone()),
        (None, None) => Config::infer().await.ok().context(
            "found no usable kubeconfig and no service account; pass one with --kubeconfig",
        )?,
    };
    config.cluster_url = master.unwrap_or(config.cluster_url);
    Ok(config)
}

/// Resolves kubectl's `--kubeconfig` and `--context`. Without a `path`, it tries `$KUBECONFIG`,
/// `~/.kube/config` and then the in-cluster service account.
pub async fn load_kubeconfig(path: Option<&Path>, context: Option<&str>) -> Result<Config> {
    use KubeconfigError::*;
    const USE_CONTEXT: &str = "choose one with `kubectl config use-context`";
    let options = KubeConfigOptions { context: context.map(Into::into), ..Default::default() };
    let result = match path.map(Kubeconfig::read_from) {
        Some(Ok(kubeconfig)) => Config::from_custom_kubeconfig(kubeconfig, &options).await,
        Some(Err(error)) => Err(error),
        None => Config::from_kubeconfig(&options).await,
    };
    let name = path.map_or("kubeconfig".into(), |path| format!("kubeconfig {}", path.display()));
    let message = match result {
        Ok(config) => return Ok(config),
        Err(ReadConfig(..)) if path.is_none() && context.is_none() => {
            let message = "found no kubeconfig; pass the Karmada API server's with --kubeconfig";
            return Config::incluster().ok().context(message);
        }
        Err(ReadConfig(error, _)) => {
            format!("it cannot be read ({error}); check its path and the mount")
        }
        // The parser's message quotes the file, which contains credentials.
        Err(Parse(error)) => {
            let line = error.location().map(|location| location.line());
            let line = line.map_or_default(|number| format!(" at line {number}"));
            format!("it is malformed{line}; pass a kubeconfig that kubectl accepts")
        }
        Err(CurrentContextNotSet) => format!("it has no current context; {USE_CONTEXT}"),
        Err(LoadContext(missing)) if context.is_some() => {
            bail!("{name} has no context {missing:?}; see `kubectl config get-contexts`")
        }
        Err(LoadContext(missing)) => {
            format!("its current context {missing:?} does not exist; {USE_CONTEXT}")
        }
        Err(LoadClusterOfContext(cluster)) => {
            format!("its context refers to the undefined cluster {cluster:?}; add that cluster")
        }
        Err(error) => format!("{error}; fix that entry"),
    };
    bail!("{name}: {message}")
}
