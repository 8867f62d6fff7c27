apiVersion: apps/v1
kind: Deployment
metadata:
  name: karmada-scheduler-estimator-CLUSTER
  labels: {cluster: CLUSTER}
spec:
  selector:
    matchLabels: {app: karmada-scheduler-estimator-CLUSTER}
  template:
    metadata:
      labels: {app: karmada-scheduler-estimator-CLUSTER, cluster: CLUSTER}
    spec:
      containers:
        - name: karmada-scheduler-estimator
          command:
            - /bin/karmada-scheduler-estimator
            - --cluster-name=CLUSTER
            - --kubeconfig=/etc/CLUSTER-kubeconfig
            - --grpc-auth-cert-file=/etc/karmada/pki/server/tls.crt
            - --grpc-auth-key-file=/etc/karmada/pki/server/tls.key
            - --grpc-client-ca-file=/etc/karmada/pki/server/ca.crt
            - --metrics-bind-address=$(POD_IP):8080
            - --health-probe-bind-address=$(POD_IP):10351
            - --logging-format=json
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 10351}
            - {name: grpc, containerPort: 10352}
          resources:
            requests: {cpu: 20m, memory: 32Mi}
          volumeMounts:
            - name: member-kubeconfig
              subPath: CLUSTER-kubeconfig
              mountPath: /etc/CLUSTER-kubeconfig
              readOnly: true
            - {name: server-cert, mountPath: /etc/karmada/pki/server, readOnly: true}
      volumes:
        - name: member-kubeconfig
          secret: {secretName: CLUSTER-kubeconfig}
        - name: server-cert
          secret: {secretName: karmada-scheduler-estimator-cert}
---
apiVersion: v1
kind: Service
metadata:
  name: karmada-scheduler-estimator-CLUSTER
  labels: {cluster: CLUSTER}
spec:
  selector: {app: karmada-scheduler-estimator-CLUSTER}
  ports:
    - {protocol: TCP, port: 10352, targetPort: 10352}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: karmada-scheduler-estimator-CLUSTER
  labels: {cluster: CLUSTER}
spec:
  selector:
    matchLabels: {app: karmada-scheduler-estimator-CLUSTER}
