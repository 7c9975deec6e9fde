# Prints some of this host's files beside what its kubeadm would write in their place, and changes nothing.
# $config is the cluster's, and ends in an InitConfiguration that lacks only what is this host's own.
manifests=/etc/kubernetes/manifests
echo "kubeadm $(kubeadm version -o short)"

# As in an upgrade, the address is the one that kubeadm noted. A worker has none, and any will do.
endpoint=$(sed -nE 's/.*kube-apiserver.advertise-address.endpoint: *//p' "$manifests/kube-apiserver.yaml" 2>/dev/null | tr -d "[]\"'\r") || true
endpoint=${endpoint:-192.0.2.1:6443}
cat >"$scratch/config.yaml" <<EOF
$config
  criSocket: "$(runtime_socket)"
localAPIEndpoint: {advertiseAddress: "${endpoint%:*}", bindPort: ${endpoint##*:}}
EOF

# compare FILE PHASE...
compare() {
	file=$1
	shift
	output=$scratch/$1
	if [ ! -d "$output" ]; then
		mkdir "$output"
		KUBEADM_INIT_DRYRUN_DIR=$output kubeadm init phase "$@" --dry-run --config "$scratch/config.yaml" >/dev/null 2>&1 || return 0
	fi
	rendered=$(find "$output" -name "${file##*/}" | head -n 1)
	[ ! -f "$file" ] || [ -z "$rendered" ] || echo "file $file $(base64 -w 0 "$file") $(base64 -w 0 "$rendered")"
}

for file in $files; do
	case $file in
	*/config.yaml) compare "$file" kubelet-start ;;
	*/etcd.yaml) compare "$file" etcd local ;;
	*) compare "$file" control-plane all ;;
	esac
done
