# For the providers that replace machines: autoScaling, clusterAPI and karpenter.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: refit-worker-delete-nodes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: refit-worker-delete-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: refit-worker-delete-nodes}
subjects:
  - {kind: ServiceAccount, name: refit-worker, namespace: refit}
