# Copy this for each Push member. Store its kubeconfig in the Secret <name>-kubeconfig, under a
# key of the same name.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
components: [../estimator]
configMapGenerator:
  - name: member
    literals: [name=member1]
    options:
      disableNameSuffixHash: true
      annotations:
        config.kubernetes.io/local-config: "true"
