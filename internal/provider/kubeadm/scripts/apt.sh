apt_install() (
	export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
	# The holds are written down first, so that the next job puts them back if this one is killed.
	trap apt_hold_again EXIT
	apt_refresh /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources
	held=$(apt-mark showhold)
	wanted=
	for package; do
		wanted="$wanted $package=$release-*"
		if echo "$held" | grep -qxF "$package"; then
			echo "$package" >>"$state/held"
			sync "$state/held"
			apt-mark unhold "$package"
		fi
	done
	set -f
	apt-get install -y --allow-downgrades -o DPkg::Lock::Timeout=300 \
		-o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold $wanted && return
	put_back
	fail "apt-get install failed, so the repository is as it was"
)

apt_hold_again() {
	[ -s "$state/held" ] || return 0
	apt-mark hold $(cat "$state/held")
	rm "$state/held"
}

apt_refresh() {
	switch_repository "$@"
	apt-get update && return
	apt_renew_key "$(naming "$this_minor" "$@" | head -n 1)" && apt-get update && return
	put_back
	fail "apt-get update failed, so the repository and its key are as they were"
}

# The signing key expires, and each repository serves its renewal. Only HTTPS is trusted with that.
apt_renew_key() {
	[ -n "$1" ] || return 1
	entry=$(grep -E "^[^#]*$this_minor|^Signed-By:" "$1" | tr -d '\r')
	url=$(echo "$entry" | grep -oE "https://[^ ]*${this_minor}deb" | head -n 1)
	keyring=$(echo "$entry" | sed -nE 's#.*(signed-by=|Signed-By: *)(/[^] ,]+).*#\2#p' | sort -u)
	[ -n "$url" ] && [ -f "$keyring" ] || return 1
	step "renewing the signing key in $keyring"
	curl -fsSL --proto =https --max-time 60 -o "$job/key" "$url/Release.key" || return 1
	case $keyring in
	*.asc) cp "$job/key" "$job/keyring" ;;
	*) gpg --batch --dearmor <"$job/key" >"$job/keyring" ;;
	esac && keep_copy "$keyring" && cat "$job/keyring" >"$keyring"
}
