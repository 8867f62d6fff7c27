# Read access for the berth CLI. Apply this to the Karmada API server, and bind it to the CLI's users.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth:reader
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [list]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [get, list]
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, clusterpropagationpolicies]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karmada-scheduler]
    verbs: [get]
  # Estimator reports only.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-estimator-report]
    verbs: [get, list]
  # Resource templates that have no binding yet, or that a changed policy selects. Add your own kinds.
  - apiGroups: [apps, batch]
    resources: [deployments, statefulsets, jobs]
    verbs: [get, list]
