# Usage: packages.sh RELEASE SERVER CLIENT
# Makes one release's packages and their index in the current folder, from the programs in SERVER and CLIENT.
release=$1 server=$2 client=$3
architecture=$(dpkg --print-architecture)
install -D "$server/kubeadm" kubeadm/usr/bin/kubeadm
install -D "$server/kubelet" kubelet/usr/bin/kubelet
install -D "$client/kubectl" kubectl/usr/bin/kubectl
mkdir -p kubeadm/DEBIAN kubelet/DEBIAN kubectl/DEBIAN "$architecture"
mkdir -p kubelet/etc/default kubelet/etc/kubernetes/manifests kubelet/lib/systemd/system kubeadm/lib/systemd/system/kubelet.service.d

echo KUBELET_EXTRA_ARGS= >kubelet/etc/default/kubelet
echo /etc/default/kubelet >kubelet/DEBIAN/conffiles
cat >kubelet/lib/systemd/system/kubelet.service <<'END'
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
StartLimitInterval=0
RestartSec=10

[Install]
WantedBy=multi-user.target
END
cat >kubeadm/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf"
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
END

for name in kubeadm kubelet kubectl; do
	file=$architecture/${name}_$release-1.1_$architecture.deb
	printf '%s\n' "Package: $name" "Version: $release-1.1" "Architecture: $architecture" \
		"Maintainer: refit's tests" "Description: $name" >"$name/DEBIAN/control"
	dpkg-deb -Znone --build "$name" "$file"
	cat "$name/DEBIAN/control" >>Packages
	printf '%s\n' "Filename: $file" "Size: $(stat -c %s "$file")" "SHA256: $(sha256sum "$file" | cut -d ' ' -f 1)" '' >>Packages
	rm -r "$name"
done
