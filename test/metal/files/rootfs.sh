# Makes the hosts' root file system in the current folder, from this machine's own Debian release, sources and options.
. /etc/os-release
sources=/etc/apt/sources.list.d/debian.sources
[ -f "$sources" ] || sources=/etc/apt/sources.list
for file in /etc/apt/apt.conf.d/99*; do
	[ ! -f "$file" ] || set -- "$@" "--aptopt=$file"
done

packages=systemd,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,openssh-server,sudo
packages=$packages,iptables,iproute2,conntrack,ethtool,procps,mount,gpg,gpgv,curl,ca-certificates,mawk
mmdebstrap --mode=root --variant=apt --include="$packages" --dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	"$@" "$VERSION_CODENAME" "$PWD/root" "$sources"
cd root

# A host knows no repository but the lab's, and has a key of its own.
rm -f etc/apt/sources.list etc/apt/sources.list.d/* etc/apt/apt.conf.d/99* etc/ssh/ssh_host_*
chroot . useradd --create-home --password '*' --shell /bin/bash ops
echo 'ops ALL=(ALL) NOPASSWD:ALL' >etc/sudoers.d/ops

# These would reach for the machine's kernel or its terminals, or take apt's locks at a time of their own.
masked='systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service proc-sys-fs-binfmt_misc.automount
	sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount getty.target fstrim.timer
	e2scrub_all.timer e2scrub_reap.service apt-daily.timer apt-daily-upgrade.timer'
# A host never shuts itself down. Its systemctl is a wrapper, to which reboot, halt and the like are links.
masked="$masked reboot.target poweroff.target halt.target kexec.target exit.target ctrl-alt-del.target"
for unit in $masked; do ln -sf /dev/null "etc/systemd/system/$unit"; done
mkdir -p usr/libexec
mv usr/bin/systemctl usr/libexec/systemctl
