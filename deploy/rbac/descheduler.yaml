# All that karmada-descheduler may do. Apply this to the Karmada API server.
#
# The user is the common name of the client certificate in Karmada's own install scripts. Those
# also put it in system:masters; issue the certificate without that group for this role to count.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth:descheduler
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [list, watch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [list, watch, patch]
  # For their annotations. Without this, only the stuck replicas of Deployments are moved.
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, clusterpropagationpolicies]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # The estimators' reports. Without this the descheduler works, and only calls estimators.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [berth-estimator-report]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth:descheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth:descheduler
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:karmada:karmada-descheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth:descheduler
  namespace: karmada-system
rules:
  # Creation cannot be limited by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karmada-descheduler]
    verbs: [get, list, watch, update]
  # The estimators' addresses.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth:descheduler
  namespace: karmada-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth:descheduler
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:karmada:karmada-descheduler
