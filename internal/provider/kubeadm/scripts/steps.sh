# What both kinds of job are made of.
step() { echo "refit: $*"; }

fail() {
	step "$@"
	exit 1
}

install_kubeadm() {
	step "installing kubeadm $REFIT_VERSION"
	install_packages kubeadm
	hash -r
	found=$(kubeadm version -o short)
	[ "$found" = "$REFIT_VERSION" ] || fail "kubeadm is at $found after the install, and not at $REFIT_VERSION"
}

control_plane_moved() { ! components | grep -qvxF "${REFIT_VERSION%%[-+]*}"; }
