{{range $name := list "old" "image-1.34.3"}}
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxMachineTemplate
metadata: {name: {{$name}}}
spec: {template: {spec: {image: {{$name}}}}}
---
{{end}}
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: SandboxCluster
metadata: {name: prod}
spec: {controlPlaneEndpoint: {host: 127.0.0.1, port: 1}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: SandboxControlPlane
metadata: {name: prod}
spec:
  version: {{.ControlPlane}}
  replicas: {{.Members}}
  machineTemplate: {spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: old}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: prod}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxCluster, name: prod}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: SandboxControlPlane, name: prod}
{{range $name, $replicas := .Deployments}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: {{$name}}}
spec:
  clusterName: prod
  replicas: {{$replicas}}
  selector: {}
  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 50%, maxUnavailable: 2}}}
  template:
    spec:
      clusterName: prod
      version: v1.33.4
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SandboxMachineTemplate, name: old}
{{end}}
