# Six replicas, split 2:1 between two clusters.
# Karmada's controller manager normally creates this binding from a Deployment and its PropagationPolicy.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: web-deployment
  namespace: default
  labels: {propagationpolicy.karmada.io/permanent-id: web}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: web}
  replicas: 6
  replicaRequirements:
    resourceRequest: {cpu: 500m, memory: 512Mi}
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
