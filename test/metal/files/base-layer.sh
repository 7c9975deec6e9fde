# Usage: base-layer.sh ROOT
# Copies iptables, which kube-proxy runs, from ROOT to ./base. Its libraries include all that the other programs need.
root=$1
extensions=$(cd "$root" && echo usr/lib/*/xtables)
libraries=$(chroot "$root" ldd /usr/sbin/xtables-nft-multi "/$extensions/libxt_statistic.so" | grep -oE '/[^ ]+ \(' | tr -d '(')
mkdir -p "base/$extensions"
cp -a "$root/$extensions/." "base/$extensions"
for file in /usr/sbin/xtables-nft-multi $libraries; do
	install -D "$root$(chroot "$root" realpath "$file")" "base$file"
done
for name in iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore; do
	ln -s xtables-nft-multi "base/usr/sbin/$name"
done
