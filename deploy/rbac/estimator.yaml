# The read-only permissions of karmada-scheduler-estimator on a member cluster.
# `berth estimator enable` applies this file to the member.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-estimator
  namespace: karmada-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth:estimator
rules:
  - apiGroups: [""]
    resources: [nodes, pods, resourcequotas]
    verbs: [list, watch]
  # To resolve an unschedulable pod's owner references to its workload.
  - apiGroups: [apps]
    resources: [replicasets, deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth:estimator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth:estimator
subjects:
  - kind: ServiceAccount
    name: berth-estimator
    namespace: karmada-system
