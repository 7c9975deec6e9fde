apiVersion: apps/v1
kind: Deployment
metadata: {name: single, namespace: default}
spec:
  selector: {matchLabels: {app: single}}
  template:
    metadata: {labels: {app: single}}
    spec:
      containers:
        - name: web
          image: {{.Registry}}/web:1
          readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 2, timeoutSeconds: 5}
          # It serves on until every kube-proxy has heard that it is leaving.
          lifecycle: {preStop: {sleep: {seconds: 3}}}
---
apiVersion: v1
kind: Service
metadata: {name: single, namespace: default}
spec:
  type: NodePort
  selector: {app: single}
  ports: [{port: 8080, nodePort: {{.Port}}}]
