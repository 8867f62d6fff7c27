# A small private cluster and two larger public ones.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: private
  labels: {tier: private}
spec:
  syncMode: Push
  region: home
status:
  apiEnablements:
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}]
  resourceSummary:
    allocatable: {cpu: "8", memory: 32Gi, pods: "220"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: cloud-east
  labels: {tier: public}
spec:
  syncMode: Push
  region: east
status:
  apiEnablements:
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}]
  resourceSummary:
    allocatable: {cpu: "32", memory: 128Gi, pods: "220"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: cloud-west
  labels: {tier: public}
spec:
  syncMode: Push
  region: west
status:
  apiEnablements:
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}]
  resourceSummary:
    allocatable: {cpu: "32", memory: 128Gi, pods: "220"}
