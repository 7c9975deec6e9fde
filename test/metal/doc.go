// Package metal runs real kubeadm clusters on one Linux machine. Each host is a runc container with systemd, sshd,
// sudo, apt, containerd and a kubelet. A package that uses it runs as root, has one Lab at a time, and needs:
//
//	func TestMain(m *testing.M) { metal.Main(m) }
//
// The stand-ins are the pause image, CoreDNS (which only answers its probes), the registry, the package repositories'
// server and the load balancer. Every tag of etcd's image holds the same build, without etcdctl or etcdutl.
//
// The lab is 10.77.0.1. Host number N is 10.77.0.(10+N) and its pods are in 10.78.N.0/24. Services are in 10.79.0.0/24.
package metal
