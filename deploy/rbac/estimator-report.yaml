# Allows a Pull member's estimator to write its own report to the Karmada API server.
# `berth estimator enable` applies this file, replacing CLUSTER with the member's name.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-estimator
  namespace: karmada-es-CLUSTER
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth:estimator-report
  namespace: karmada-es-CLUSTER
rules:
  # The estimator uses server-side apply, for which resourceNames restricts create too.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-estimator-report]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth:estimator-report
  namespace: karmada-es-CLUSTER
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth:estimator-report
subjects:
  - kind: ServiceAccount
    name: berth-estimator
    namespace: karmada-es-CLUSTER
