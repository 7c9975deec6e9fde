# What every run needs. The end-to-end tests run the worker with exactly this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: refit-worker
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch] # optional, for handoffs
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete] # optional, for a rollback to move the unready pods that a broken budget keeps
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list] # optional, to tell where a handoff would take a pod out of its policy
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list] # optional, to tell where a quota leaves no room for a handoff
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list] # optional, to let a Job with no retry left finish
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [services, persistentvolumes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [watch] # optional, like the next two, to spare a large cluster repeated lists
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get] # optional, to tell whether Karpenter would replace nodes beside the run
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [get] # optional, for the same
  - nonResourceURLs: [/metrics] # optional, for the check removed-apis
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: refit-worker
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: refit-worker}
subjects:
  - {kind: ServiceAccount, name: refit-worker, namespace: refit}
---
# The lock, and what one run tells the next. RBAC cannot narrow a create to one name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refit-worker
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [refit-lock, refit-record]
    verbs: [get, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [refit-history]
    verbs: [get, update] # optional, for a rollback
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refit-worker
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: refit-worker}
subjects:
  - {kind: ServiceAccount, name: refit-worker, namespace: refit}
---
# The kubelets' heartbeats.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refit-worker
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refit-worker
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: refit-worker}
subjects:
  - {kind: ServiceAccount, name: refit-worker, namespace: refit}
---
# The smoke test's pods. Pod Security as of 1.33 is the last that allows a probe to name a host.
apiVersion: v1
kind: Namespace
metadata:
  name: refit-smoke-test
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/enforce-version: v1.33
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refit-worker
  namespace: refit-smoke-test
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refit-worker
  namespace: refit-smoke-test
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: refit-worker}
subjects:
  - {kind: ServiceAccount, name: refit-worker, namespace: refit}
