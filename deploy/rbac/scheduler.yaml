# The permissions of karmada-scheduler. Apply this to the Karmada API server.
#
# The subject is the common name of the client certificate that Karmada's install scripts issue. They
# also add it to system:masters, which bypasses RBAC; issue it without that group to enforce this role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth:scheduler
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [list, watch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [get, list, watch, patch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings/status, clusterresourcebindings/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Estimator reports. Optional: without it, the scheduler uses estimators over gRPC only.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-estimator-report]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth:scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth:scheduler
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:karmada:karmada-scheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth:scheduler
  namespace: karmada-system
rules:
  # RBAC cannot restrict create by resourceNames.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karmada-scheduler]
    verbs: [get, list, watch, update]
  # To discover estimator endpoints.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth:scheduler
  namespace: karmada-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth:scheduler
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:karmada:karmada-scheduler
