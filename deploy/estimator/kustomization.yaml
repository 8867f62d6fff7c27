# The estimator of one Push member, for the host cluster. ../estimator-member1 shows how to set the
# member's name. Apply ../rbac/estimator.yaml to the member.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [estimator.yaml]
components: [../common]
replacements:
  # Replaces CLUSTER with the member's name. The last two replacements copy results of the first.
  - source: {kind: ConfigMap, name: member, fieldPath: data.name}
    targets:
      - select: {labelSelector: cluster}
        fieldPaths: [metadata.name]
        options: {delimiter: '-', index: 3}
      - select: {labelSelector: cluster}
        fieldPaths: [metadata.labels.cluster]
      - select: {kind: Deployment}
        fieldPaths: [spec.template.metadata.labels.cluster]
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.containers.0.command.1]
        options: {delimiter: '=', index: 1}
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.volumes.0.secret.secretName]
        options: {delimiter: '-', index: 0}
  - source: {kind: Deployment, fieldPath: metadata.name}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.selector.matchLabels.app, spec.template.metadata.labels.app]
      - select: {kind: Service}
        fieldPaths: [spec.selector.app]
      - select: {kind: PodDisruptionBudget}
        fieldPaths: [spec.selector.matchLabels.app]
  - source: {kind: Deployment, fieldPath: spec.template.spec.volumes.0.secret.secretName}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.containers.0.volumeMounts.0.subPath]
      - select: {kind: Deployment}
        fieldPaths:
          - spec.template.spec.containers.0.command.2
          - spec.template.spec.containers.0.volumeMounts.0.mountPath
        options: {delimiter: /, index: 2}
