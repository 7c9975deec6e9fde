# Images are asked for as the host's runtime would ask: through its mirrors and its proxy.
socket=$(runtime_socket)

runs_containerd() { case $socket in *containerd*) has ctr && has containerd ;; *) false ;; esac; }

containerd_cli() {
	pid=$(systemctl show -p MainPID --value containerd 2>/dev/null) || true
	proxies=$(tr '\0' '\n' 2>/dev/null <"/proc/$pid/environ" | grep -iE '^(https?|no)_proxy=' | tr -d ' ') || true
	(
		set -f
		for setting in $proxies; do export "${setting?}"; done
		exec ctr --address "${socket#unix://}" --namespace k8s.io "$@"
	)
}

# Sets $mirrors to a folder in the form that ctr reads, whichever form containerd's config uses.
find_mirrors() {
	containerd config dump 2>/dev/null | tr "'" '"' >"$scratch/containerd.toml"
	mirrors=$(awk -F '"' '/^ *\[/ { section = $0 } section ~ /registry\]/ && /^ *config_path/ { sub(/:.*/, "", $2); print $2 }' "$scratch/containerd.toml")
	[ ! -d "$mirrors" ] || return 0
	mirrors=$scratch/mirrors
	mkdir -p "$mirrors"
	awk -F '"' '
		/^ *\[/ { registry = /registry\.mirrors\./ ? $(NF - 1) : "" }
		registry && /^ *endpoint/ { for (i = 2; i < NF; i += 2) print registry == "*" ? "_default" : registry, $i }
	' "$scratch/containerd.toml" | while read -r registry url; do
		mkdir -p "$mirrors/$registry"
		printf '[host."%s"]\n' "$url" >>"$mirrors/$registry/hosts.toml"
		# An endpoint's own path takes the place of /v2.
		case $url in *://*/?*) echo 'override_path = true' >>"$mirrors/$registry/hosts.toml" ;; esac
	done
}

has_image() {
	if has crictl; then
		crictl --runtime-endpoint "$socket" --image-endpoint "$socket" inspecti "$1" >/dev/null 2>&1
	else
		runs_containerd && containerd_cli images list -q "name==$1" | grep -q .
	fi
}

# Prints available, missing or unknown. It fetches only the manifest, and stores nothing.
image_state() {
	if has_image "$1"; then
		echo available
	elif ! runs_containerd; then
		echo unknown
	elif containerd_cli --timeout 20s content fetch-object --hosts-dir "$mirrors" "$1" >/dev/null 2>"$scratch/ctr"; then
		echo available
	# A registry may hide an image from a client that lacks the runtime's login.
	elif grep -qE 'StatusNotFound|404 Not Found|: not found' "$scratch/ctr" && ! grep -qE ' (40[13]|429|5[0-9][0-9]) [A-Z]|authoriz|x509' "$scratch/ctr" &&
		! grep -qE '\.(auth|tls)\]' "$scratch/containerd.toml"; then
		echo missing
	else
		echo unknown
	fi
}

pull_image() {
	if has crictl; then
		crictl --runtime-endpoint "$socket" --image-endpoint "$socket" pull "$1"
	elif runs_containerd; then
		snapshotter=$(awk -F '"' '/^ *snapshotter = "./ { print $2; exit }' "$scratch/containerd.toml")
		containerd_cli images pull --hosts-dir "$mirrors" ${snapshotter:+--snapshotter "$snapshotter"} "$1" >/dev/null
	else
		fail "there is neither crictl nor ctr to pull $1 with"
	fi
}

if runs_containerd; then find_mirrors; fi
