# Moves this host's control plane. Its kubelet stays as it is.
if [ ! -e "$state/unfinished" ] && control_plane_moved; then
	step "the control plane here is already on $REFIT_VERSION"
	exit 0
fi
install_kubeadm

# kubeadm has more to do once the static pods have moved, so they alone do not show that it succeeded.
echo "$verb" >"$state/unfinished"
sync "$state/unfinished" "$state"
step "kubeadm upgrade $verb"
kubeadm_upgrade
control_plane_moved ||
	fail "kubeadm succeeded, and the static pods are not on $REFIT_VERSION: check kubernetesVersion in the ConfigMap kubeadm-config"
rm "$state/unfinished"
