# The overlay that hack/local-up-kind.sh applies to its host cluster. Use it as a template.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../scheduler, ../descheduler]
components: [../karmadactl-init]
