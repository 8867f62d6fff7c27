- op: add
  path: /spec/template/spec/containers/0/image
  value: berth:dev
- op: add
  path: /spec/template/spec/containers/0/imagePullPolicy
  value: IfNotPresent
- op: add
  path: /spec/template/spec/containers/0/env
  value:
    - name: POD_IP
      valueFrom:
        fieldRef:
          fieldPath: status.podIP
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
- op: add
  path: /spec/template/spec/containers/0/livenessProbe
  value:
    httpGet: {path: /healthz, port: health}
    periodSeconds: 15
    timeoutSeconds: 5
# A pod is ready once its caches have synced, so that it can take over immediately during a rollout.
- op: add
  path: /spec/template/spec/containers/0/readinessProbe
  value:
    httpGet: {path: /readyz, port: health}
    periodSeconds: 5
    timeoutSeconds: 5
# A startup error is the last log line, which this policy makes visible in `kubectl describe`.
- op: add
  path: /spec/template/spec/containers/0/terminationMessagePolicy
  value: FallbackToLogsOnError
