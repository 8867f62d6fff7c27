//! Runs a Deployment's command as a local process, in place of the kubelet.

use std::{
    net::{Ipv4Addr, SocketAddr},
    process,
    sync::atomic::{AtomicU8, Ordering},
};

use super::*;

pub struct FakePod {
    pub daemon: DaemonProcess,
    pub ip: Ipv4Addr,
    pub container: Value,
}

impl FakePod {
    /// Substitutes the pod IP in the container's arguments, moves their paths under a temporary
    /// directory, and appends `extra_args`. Returns when both probes succeed.
    pub fn start(host: &TestEnv, deployment_name: &str, extra_args: &[String]) -> Self {
        static NEXT_INDEX: AtomicU8 = AtomicU8::new(1);
        let [.., high, low] = process::id().to_be_bytes();
        let ip = Ipv4Addr::new(127, high, low, NEXT_INDEX.fetch_add(1, Ordering::Relaxed));
        let (pod_ip, root) = (ip.to_string(), format!("{}/{ip}", host.temp_dir().display()));

        let path = format!("/apis/apps/v1/namespaces/karmada-system/deployments/{deployment_name}");
        let spec = &host.admin.get(&path).unwrap()["spec"]["template"]["spec"];
        let container = spec["containers"][0].clone();
        mount_secrets(&host.admin, spec, &root).unwrap();
        let variable = find_by_name(&container["env"], "POD_IP");
        assert_eq!(variable["valueFrom"]["fieldRef"]["fieldPath"], "status.podIP");

        let (command, args) = as_array(&container["command"]).split_first().unwrap();
        let localize =
            |arg| as_str(arg).replace("$(POD_IP)", &pod_ip).replace("=/", &format!("={root}/"));
        let args: Vec<_> = args.iter().map(localize).chain(extra_args.to_vec()).collect();
        let program = find_program(as_str(command).strip_prefix("/bin/").unwrap()).unwrap();
        let process = host.spawn(&program, &args).unwrap();
        let daemon =
            DaemonProcess { process, http_address: resolve_port(ip, &container, "metrics") };
        for probe in ["livenessProbe", "readinessProbe"].map(|name| &container[name]["httpGet"]) {
            let address = resolve_port(ip, &container, as_str(&probe["port"]));
            let client = JsonClient::from_address(address).unwrap();
            wait_until(|| client.get_text(as_str(&probe["path"])).is_ok());
        }
        Self { daemon, ip, container }
    }
}

fn find_by_name<'a>(list: &'a Value, name: &str) -> &'a Value {
    as_array(list).iter().find(|item| item["name"] == name).unwrap()
}

pub fn resolve_port(ip: Ipv4Addr, container: &Value, port_name: &str) -> SocketAddr {
    let port = find_by_name(&container["ports"], port_name)["containerPort"].as_u64().unwrap();
    (ip, port as u16).into()
}
