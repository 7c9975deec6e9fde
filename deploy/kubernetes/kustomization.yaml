# kubectl apply -k deploy/kubernetes, once the image and refit.yaml are yours. docs/guides/production.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
  - rbac.yaml
  # - rbac-delete-nodes.yaml   for the providers autoScaling, clusterAPI and karpenter
  - worker.yaml
images:
  - name: refit
    newName: registry.example.com/refit
    newTag: latest
configMapGenerator:
  - name: refit-worker
    namespace: refit
    files: [refit.yaml]
