apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
certificateKey: "{{.CertificateKey}}"
nodeRegistration:
  ignorePreflightErrors: [{{.Ignored}}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {{.Version}}
controlPlaneEndpoint: {{.Endpoint}}
networking: {podSubnet: 10.78.0.0/16, serviceSubnet: 10.79.0.0/24}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
# The swap and the disk are the machine's, and how full they are is no concern of a test.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
# With zeros, kube-proxy leaves alone what a host may not set.
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
oomScoreAdj: 0
