apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: any
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
