# Moves the kubelet of this host, which has been drained.
[ ! -e "$state/unfinished" ] || fail "kubeadm upgrade $(cat "$state/unfinished") began here and has not succeeded"
if [ -n "$verb" ]; then
	install_kubeadm
	step "kubeadm upgrade $verb"
	kubeadm_upgrade
fi

step "installing kubelet and kubectl $REFIT_VERSION"
install_packages kubelet kubectl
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
