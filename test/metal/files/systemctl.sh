#!/bin/sh
# A host shares the machine's kernel, so it never runs a shutdown of its own. It asks the lab to restart it instead.
for word in "${0##*/}" "$@"; do
	case $word in
	reboot) exec touch /var/lib/reboot-wanted ;;
	halt | poweroff | shutdown | kexec | soft-reboot | exit | telinit | suspend | hibernate)
		echo "a host of the lab cannot $word" >&2
		exit 1
		;;
	esac
done
exec /usr/libexec/systemctl "$@"
