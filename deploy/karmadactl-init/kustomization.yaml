# For Karmada installed by `karmadactl init`, which stores all certificates in one Secret. Only the
# three required files are mounted, because the Secret also contains the CA's private key.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/part-of=berth
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/1/secret
        value:
          secretName: karmada-cert
          items:
            - {key: ca.crt, path: ca.crt}
            - {key: karmada.crt, path: tls.crt}
            - {key: karmada.key, path: tls.key}
