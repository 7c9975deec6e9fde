# How to ask this host's etcd member. Its JSON gateway needs only curl, where etcd's images differ in what they hold.
etcd_manifest=/etc/kubernetes/manifests/etcd.yaml
snapshots=$state/etcd-snapshots

etcd_flag() { sed -nE "s/^[ \"'-]*--$1=([^,\"'[:space:]]+).*/\1/p" "$etcd_manifest" | tail -n 1; }

# ask_etcd URL [ARGUMENT...]
ask_etcd() {
	authority=$(etcd_flag trusted-ca-file)
	curl -q --silent --show-error --globoff --noproxy '*' --proto =https --connect-timeout 3 --cacert "$authority" \
		--cert "${authority%/*}/healthcheck-client.crt" --key "${authority%/*}/healthcheck-client.key" --url "$@"
}

# kubeadm copies the data too, and the disk may be etcd's own.
room_for_snapshot() {
	database=$(du -k --apparent-size "$(etcd_flag data-dir)/member/snap/db" | cut -f 1)
	needed=$((2 * ${database:-0} / 1024 + 512))
	df -Pm "$1" | awk -v needed="$needed" 'NR == 2 { exit $4 < needed }'
}
