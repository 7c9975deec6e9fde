# Saves a snapshot of etcd as $name, with the manifests that go with it, and then drops those in $surplus.
umask 077
mkdir -p "$snapshots"
partial=$snapshots/.partial
trap 'rm -rf "$partial"' EXIT
rm -rf "$partial"
room_for_snapshot "$snapshots" || fail "$snapshots needs $needed MiB free"
mkdir "$partial"
file=$partial/snapshot.db

step "saving the snapshot"
ask_etcd "$(etcd_flag advertise-client-urls)/v3/maintenance/snapshot" --fail --speed-limit 1 --speed-time 60 --data '{}' |
	awk -F '"' '{ for (i = 2; i < NF; i += 2) if ($i == "blob") print $(i + 2) }' | base64 -d >"$file"

# etcd ends the stream with the SHA-256 of all before it, so one that was cut short cannot pass.
step "verifying the snapshot"
sync "$file"
size=$(wc -c <"$file")
[ "$size" -gt 32 ] && [ $((size % 512)) = 32 ] || fail "the snapshot is incomplete, at $size bytes"
[ "$(head -c -32 "$file" | sha256sum | cut -c 1-64)" = "$(tail -c 32 "$file" | od -An -v -tx1 | tr -d ' \n')" ] ||
	fail "the snapshot does not match its checksum"

cp -R /etc/kubernetes/manifests "$partial/manifests"
mv "$partial" "$snapshots/$name"
sync -f "$snapshots"
for old in $surplus; do rm -rf "${snapshots:?}/$old"; done
