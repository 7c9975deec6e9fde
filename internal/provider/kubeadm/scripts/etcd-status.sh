# Describes etcd as this host sees it, and changes nothing.
for folder in "$snapshots"/*/snapshot.db; do
	[ ! -f "$folder" ] || echo "snapshot ${folder%/*}"
done
if [ ! -e "$etcd_manifest" ]; then
	echo "etcd external"
	exit
fi
if ! has curl; then
	echo "etcd unaskable"
	exit
fi
room_for_snapshot "$([ -d "$snapshots" ] && echo "$snapshots" || echo /var/lib)" || echo "needs $needed"

status=0
members=$(ask_etcd "$(etcd_flag advertise-client-urls)/v3/cluster/member/list" --fail --max-time 5 --data '{}' 2>&1) || status=$?
case $status:$members in
0:*) echo "etcd answers" ;;
# There is no client certificate, or the gateway is turned off.
58:* | 77:* | 22:*40[0-4]*) echo "etcd unaskable" && exit ;;
*) echo "etcd silent" && exit ;;
esac
echo "members $(printf %s "$members" | tr -d '\n')"
printf '%s\n' "$members" | grep -oE '"clientURLs": *\[ *"[^"]+' | sed 's/.*"//' | while read -r url; do
	echo "health $url $(ask_etcd "$url/health" --max-time 5 2>/dev/null | tr -d '\n')"
done
