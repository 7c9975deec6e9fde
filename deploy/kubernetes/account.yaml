apiVersion: v1
kind: Namespace
metadata:
  name: refit
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: refit-worker
  namespace: refit
