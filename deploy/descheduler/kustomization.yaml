# Apply this to the host cluster, and ../rbac/descheduler.yaml to the Karmada API server.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [descheduler.yaml]
components: [../common]
