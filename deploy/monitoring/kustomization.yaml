# For a host cluster that runs the Prometheus Operator. Grafana's sidecar discovers the dashboards
# by label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: karmada-system
resources: [pod-monitor.yaml, alerts.yaml]
configMapGenerator:
  - name: berth-dashboards
    files: [dashboards/fleet.json, dashboards/scheduler.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
