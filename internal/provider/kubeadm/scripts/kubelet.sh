# Moves the kubelet of this host, which has been drained.

# kubeadm mends a host's files only in the minor or so that needs it. These two do that for a host which skipped it.
keep_runtime_socket() {
	$needs_instance_config && [ ! -e "$instance_config" ] || return 0
	socket=$(runtime_socket)
	step "writing $instance_config"
	printf 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncontainerRuntimeEndpoint: "%s"\n' "$socket" >"$instance_config"
}

drop_retired_flags() {
	grep -qsE "[\" ]($retired)=" "$flags_file" || return 0
	step "dropping the flags that kubelet $REFIT_VERSION lacks from $flags_file"
	cp -p "$flags_file" "$job/"
	sed -i -E "s/ ($retired)=[^ \"]*//g; s/\"($retired)=[^ \"]* ?/\"/" "$flags_file"
}

[ ! -e "$state/unfinished" ] || fail "kubeadm upgrade $(cat "$state/unfinished") began here and has not succeeded"
if [ -n "$verb" ]; then
	install_kubeadm
	keep_runtime_socket
	step "kubeadm upgrade $verb"
	kubeadm_upgrade
fi
drop_retired_flags

step "installing kubelet and kubectl $REFIT_VERSION"
install_packages kubelet kubectl
rm -rf /var/cache/refit
step "restarting the kubelet"
systemctl daemon-reload
systemctl restart kubelet

if $reboot; then
	step "rebooting"
	: >"$job/rebooting"
	sync "$job/rebooting" "$job"
	# The shutdown itself may end systemctl, with a signal.
	systemctl reboot || [ $? -gt 128 ] || {
		rm "$job/rebooting"
		fail "the host refused to reboot"
	}
fi
