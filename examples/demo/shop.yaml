# Fills the private cluster first; the remaining replicas overflow to the public clusters.
# Karmada's controller manager normally creates this binding from a Deployment and its PropagationPolicy.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: shop-deployment
  namespace: default
  labels: {propagationpolicy.karmada.io/permanent-id: shop}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: shop}
  replicas: 4
  replicaRequirements:
    resourceRequest: {cpu: "1", memory: 512Mi}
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
