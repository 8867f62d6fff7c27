//! Emulates the kubelet's Secret volume mounts.

use std::{fs, path::PathBuf};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use berth_fixtures::{as_array, as_str};
use serde_json::Value;

use crate::client::JsonClient;

/// Writes the Secrets that `pod`'s first container mounts, under `root`. Returns their keys.
pub fn mount_secrets(host: &JsonClient, pod: &Value, root: &str) -> anyhow::Result<Vec<String>> {
    let mut keys = Vec::new();
    for mount in as_array(&pod["containers"][0]["volumeMounts"]) {
        let volume =
            as_array(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
        let source = &volume.context("volumeMount names no volume")?["secret"];
        let name = as_str(&source["secretName"]);
        let secret = host.get(&format!("/api/v1/namespaces/karmada-system/secrets/{name}"))?;
        let mount_path = PathBuf::from(format!("{root}{}", as_str(&mount["mountPath"])));
        for (key, content) in secret["data"].as_object().context("Secret has no data")? {
            let name = match as_array(&source["items"]).iter().find(|item| item["key"] == *key) {
                Some(item) => as_str(&item["path"]),
                None if source["items"].is_null() => key,
                None => continue,
            };
            let file = match mount["subPath"].as_str() {
                None => mount_path.join(name),
                Some(sub_path) if sub_path == name => mount_path.clone(),
                Some(_) => continue,
            };
            fs::create_dir_all(file.parent().context("mountPath is empty")?)?;
            fs::write(file, BASE64.decode(as_str(content))?)?;
            keys.push(key.clone());
        }
    }
    Ok(keys)
}
