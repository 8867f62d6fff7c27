# Karmada's installers label pods differently, but use the same container and metrics port names.
# Targets are therefore selected by container name, which also determines the job label.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: berth
spec:
  selector: {}
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
      relabelings:
        - action: keep
          sourceLabels: [__meta_kubernetes_pod_container_name]
          regex: &daemon .+-(scheduler|descheduler|scheduler-estimator)
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_container_name]
          regex: *daemon
          targetLabel: job
          replacement: karmada-$1
