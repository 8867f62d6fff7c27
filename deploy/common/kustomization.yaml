# Settings shared by the scheduler, the descheduler and the estimator.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
namespace: karmada-system
labels:
  # Not added to selectors: they are immutable, so they must match Karmada's own Deployments.
  - pairs:
      app.kubernetes.io/part-of: berth
    includeTemplates: true
patches:
  - path: pod.yaml
    target:
      kind: Deployment
  - path: container.yaml
    target:
      kind: Deployment
  - path: disruption-budget.yaml
    target:
      kind: PodDisruptionBudget
