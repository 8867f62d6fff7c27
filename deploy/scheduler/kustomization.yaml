# For the host cluster. The role, for the Karmada API server, is ../rbac/scheduler.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [scheduler.yaml]
components: [../common]
