# Lists the images that the upgrade of the control plane needs, and changes nothing. Only the target's own kubeadm knows
# its versions of etcd and CoreDNS, so that is unpacked aside if it can be.
kube_system get configmap kubeadm-config -o 'jsonpath={.data.ClusterConfiguration}' >"$scratch/stored.yaml"
sed "s/^kubernetesVersion:.*/kubernetesVersion: $REFIT_VERSION/" "$scratch/stored.yaml" >"$scratch/cluster.yaml"

kubeadm=kubeadm
if $with_packages && [ "$(kubeadm version -o short)" != "$REFIT_VERSION" ]; then
	mkdir "$scratch/packages"
	chmod 711 "$scratch"
	if { packages download "$scratch/packages" kubernetes kubeadm && packages unpack "$scratch/packages" kubeadm; } >/dev/null 2>&1; then
		kubeadm=$scratch/packages/unpacked/usr/bin/kubeadm
	fi
fi
echo "kubeadm $("$kubeadm" version -o short)"
"$kubeadm" config images list --config "$scratch/cluster.yaml" 2>/dev/null | sed 's/^/image /'

# kubeadm passes over an add-on that has no ConfigMap.
kube_system get configmap kube-proxy coredns --ignore-not-found -o name | sed 's#^configmap/#addon #'
