apiVersion: apps/v1
kind: Deployment
metadata:
  name: karmada-descheduler
  labels: {app: karmada-descheduler}
spec:
  selector:
    matchLabels: {app: karmada-descheduler}
  template:
    metadata:
      labels: {app: karmada-descheduler}
    spec:
      containers:
        - name: karmada-descheduler
          command:
            - /bin/karmada-descheduler
            - --kubeconfig=/etc/karmada/config/karmada.config
            - --metrics-bind-address=$(POD_IP):8080
            - --health-probe-bind-address=$(POD_IP):10358
            - --scheduler-estimator-ca-file=/etc/karmada/pki/scheduler-estimator-client/ca.crt
            - --scheduler-estimator-cert-file=/etc/karmada/pki/scheduler-estimator-client/tls.crt
            - --scheduler-estimator-key-file=/etc/karmada/pki/scheduler-estimator-client/tls.key
            - --logging-format=json
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 10358}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          volumeMounts:
            - {name: karmada-config, mountPath: /etc/karmada/config, readOnly: true}
            - name: scheduler-estimator-client-cert
              mountPath: /etc/karmada/pki/scheduler-estimator-client
              readOnly: true
      volumes:
        - name: karmada-config
          secret: {secretName: karmada-descheduler-config}
        - name: scheduler-estimator-client-cert
          secret: {secretName: karmada-descheduler-scheduler-estimator-client-cert}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: karmada-descheduler
spec:
  selector:
    matchLabels: {app: karmada-descheduler}
