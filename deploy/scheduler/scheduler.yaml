apiVersion: apps/v1
kind: Deployment
metadata:
  name: karmada-scheduler
  labels: {app: karmada-scheduler}
spec:
  selector:
    matchLabels: {app: karmada-scheduler}
  template:
    metadata:
      labels: {app: karmada-scheduler}
    spec:
      containers:
        - name: karmada-scheduler
          command:
            - /bin/karmada-scheduler
            - --kubeconfig=/etc/karmada/config/karmada.config
            - --metrics-bind-address=$(POD_IP):8080
            - --health-probe-bind-address=$(POD_IP):10351
            - --enable-scheduler-estimator=true
            - --scheduler-estimator-ca-file=/etc/karmada/pki/scheduler-estimator-client/ca.crt
            - --scheduler-estimator-cert-file=/etc/karmada/pki/scheduler-estimator-client/tls.crt
            - --scheduler-estimator-key-file=/etc/karmada/pki/scheduler-estimator-client/tls.key
            - --logging-format=json
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 10351}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          volumeMounts:
            - {name: karmada-config, mountPath: /etc/karmada/config, readOnly: true}
            - name: scheduler-estimator-client-cert
              mountPath: /etc/karmada/pki/scheduler-estimator-client
              readOnly: true
      volumes:
        - name: karmada-config
          secret: {secretName: karmada-scheduler-config}
        - name: scheduler-estimator-client-cert
          secret: {secretName: karmada-scheduler-scheduler-estimator-client-cert}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: karmada-scheduler
spec:
  selector:
    matchLabels: {app: karmada-scheduler}
