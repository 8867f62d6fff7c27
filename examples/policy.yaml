# shop fills the private cluster first; the remaining replicas overflow to the public clusters.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: shop
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: shop}
  placement:
    clusterAffinities:
      - affinityName: private
        labelSelector: {matchLabels: {tier: private}}
        overflowAffinities:
          - affinityName: public
            labelSelector: {matchLabels: {tier: public}}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Aggregated
---
# web is divided 2:1 between cloud-east and cloud-west.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: web
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: web}
  placement:
    clusterAffinity:
      clusterNames: [cloud-east, cloud-west]
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - {targetCluster: {clusterNames: [cloud-east]}, weight: 2}
          - {targetCluster: {clusterNames: [cloud-west]}, weight: 1}
