# Two Deployments. Their PropagationPolicies are in policy.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 12
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: nginx
          resources:
            requests: {cpu: 1, memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 6
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: nginx
          resources:
            requests: {cpu: 0.5, memory: 512Mi}
