# Fetches what this host's upgrade will need, while it is still in service. It installs nothing.

# Only the new kubelet knows which flags it has lost. Given --version, it reads them and exits.
try_kubelet_flags() {
	packages unpack "$downloads" kubelet 2>/dev/null || return 0
	pid=$(systemctl show -p MainPID --value kubelet)
	complaint=$(tail -z -n +2 2>/dev/null <"/proc/$pid/cmdline" | grep -zvE "^($retired)=" |
		xargs -0 "$downloads/unpacked/usr/bin/kubelet" --version 2>&1 | grep -oE 'unknown flag: --[a-z0-9-]+' | head -n 1) || true
	rm -rf "$downloads/unpacked"
	[ -z "$complaint" ] ||
		fail "kubelet $REFIT_VERSION would not start here ($complaint): take that flag out of its unit or $flags_file, and restart it"
}

if $with_packages && [ ! -e "$downloads/complete" ]; then
	step "downloading the packages of $REFIT_VERSION"
	rm -rf "${downloads%/*}"
	(umask 022 && mkdir -p "$downloads")
	packages download "$downloads" all kubeadm kubelet kubectl || fail "the packages could not be downloaded"
	: >"$downloads/complete"
fi
if $with_packages; then try_kubelet_flags; fi

for image in $images; do
	if ! has_image "$image"; then
		step "pulling $image"
		pull_image "$image" || fail "$image could not be pulled"
	fi
done
