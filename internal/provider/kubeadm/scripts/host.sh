# What every script knows about its host.
state=/var/lib/refit
PATH=$PATH:/usr/local/sbin:/usr/local/bin
boot_id=$(cat /proc/sys/kernel/random/boot_id)

has() { command -v "$1" >/dev/null; }

# A job holds the lock alone. Those who only look share it.
busy() { [ -e "$state/lock" ] && ! flock -n -s "$state/lock" true; }

# Prints the version in each of the control plane's static pods.
components() {
	for name in kube-apiserver kube-controller-manager kube-scheduler; do
		tag=$(sed -nE "s#^[ -]*image: .*${name}[^/:]*:(v[0-9]+\.[0-9]+\.[0-9]+).*#\1#p" "/etc/kubernetes/manifests/$name.yaml" 2>/dev/null) || true
		echo "${tag:-unknown}"
	done
}

package_manager() {
	if has apt-get && [ -d /etc/apt ]; then
		echo apt
	elif has dnf; then
		echo dnf
	fi
}
