# Usage: wire.sh NAME NUMBER MOST FILE
# Gives a host a new network namespace, kept at FILE, with a link to the bridge and routes to the other hosts' pods.
name=$1 number=$2 most=$3 file=$4
touch "$file"
unshare --net="$file" true
# The hardware address outlasts a reboot, since the neighbours remember it.
ip link add "$name" type veth peer name eth0 address "$(printf 02:00:00:00:01:%02x "$number")" netns "$file"
ip link set "$name" master lab up
nsenter --net="$file" sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
{
	echo "link set lo up"
	echo "link set eth0 up"
	echo "address add 10.77.0.$((10 + number))/24 dev eth0"
	echo "route add default via 10.77.0.1"
	for other in $(seq "$most"); do
		[ "$other" = "$number" ] || echo "route add 10.78.$other.0/24 via 10.77.0.$((10 + other))"
	done
} | nsenter --net="$file" ip -batch -
