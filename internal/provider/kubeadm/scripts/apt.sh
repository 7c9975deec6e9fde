apt_install() (
	export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 LC_ALL=C.UTF-8 LANGUAGE=
	trap 'put_back; apt_hold_again' EXIT
	apt_refresh /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources
	held=$(apt-mark showhold)
	wanted=
	for package; do
		wanted="$wanted $package=$release-*"
		if echo "$held" | grep -qxF "$package"; then
			# It is written down first, so that the next job puts it back if this one is killed.
			echo "$package" >>"$state/held"
			sync "$state/held"
			when_unlocked apt-mark unhold "$package"
		fi
	done
	set -f
	apt-get install -y --allow-downgrades --no-remove -o DPkg::Lock::Timeout=300 \
		-o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold $wanted ||
		fail "apt-get install failed, so the repository is as it was"
	rm -f "$job/edited"
)

apt_hold_again() {
	[ -s "$state/held" ] || return 0
	when_unlocked apt-mark hold $(cat "$state/held") || fail "the holds in $state/held are still lifted"
	rm "$state/held"
}

# apt's daily jobs take its locks at any hour, and only `apt-get install` can be told to wait for them.
when_unlocked() {
	tries=150
	until "$@" >"$job/apt" 2>&1; do
		tries=$((tries - 1))
		if [ "$tries" = 0 ] || ! grep -qE 'Could not get lock|locked by another' "$job/apt"; then
			cat "$job/apt"
			return 1
		fi
		sleep 2
	done
	cat "$job/apt"
}

apt_refresh() {
	switch_repository "$@"
	apt_update && return
	key_rejected && apt_renew_key "$(naming "$this_minor" "$@" | head -n 1)" && apt_update && return
	fail "apt-get update failed, so the repository and its key are as they were"
}

# With an old index to fall back on, apt only warns of a rejected key, and exits with 0.
apt_update() { when_unlocked apt-get update && ! key_rejected; }

key_rejected() { grep -F "$this_minor" "$job/apt" | grep -qi signature; }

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
