# Adds handoffs and drain.escalate.stripFinalizersAfter to a role of your own. rbac.yaml has this rule already.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: refit-worker-patch-pods
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: refit-worker-patch-pods
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: refit-worker-patch-pods}
subjects:
  - {kind: ServiceAccount, name: refit-worker, namespace: refit}
