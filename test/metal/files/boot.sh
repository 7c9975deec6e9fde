#!/bin/sh -e
# The first process of a host. The kernel's settings are the machine's, and read-only, so the kubelet is shown files
# that hold the values it would otherwise try to set.
pretend() {
	echo "$2" >"/run/sysctl/${1##*/}"
	mount --bind "/run/sysctl/${1##*/}" "/proc/sys/$1"
}
mkdir /run/sysctl
pretend kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
pretend kernel/keys/root_maxkeys 1000000
pretend kernel/keys/root_maxbytes 25000000
pretend vm/overcommit_memory 1
pretend vm/panic_on_oom 0

ln -s /dev/null /dev/kmsg
mount --make-rshared /
exec /sbin/init
