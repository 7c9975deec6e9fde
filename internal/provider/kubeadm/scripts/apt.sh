export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
apt_sources='/etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources'

in_english() { LC_ALL=C.UTF-8 LANGUAGE= "$@"; }

apt_install() (
	trap 'put_back; apt_hold_again' EXIT
	switch_repository $apt_sources
	[ -e "$downloads/complete" ] || apt_refresh
	held=$(apt-mark showhold)
	for package; do
		if echo "$held" | grep -qxF "$package"; then
			# It is written down first, so that the next job puts it back if this one is killed.
			echo "$package" >>"$state/held"
			sync "$state/held"
			when_unlocked apt-mark unhold "$package"
		fi
	done
	if [ -e "$downloads/complete" ]; then
		apt_install_downloaded "$@" || { apt_refresh && apt_get_install "$@"; }
	else
		apt_get_install "$@"
	fi || fail "apt-get install failed, so the repository is as it was"
	rm -f "$job/edited"
)

# It needs no network. If the download had to renew the signing key, the host gets that too.
apt_install_downloaded() {
	apt_get_install -c "$downloads/apt.conf" --no-download "$@" || return 1
	[ ! -e "$downloads/keyring-for" ] || apt_replace_key "$(cat "$downloads/keyring-for")" "$downloads"
}

# It adds the version to each argument that is one of Kubernetes's packages.
apt_get_install() {
	for argument; do
		shift
		case $argument in kube*) set -- "$@" "$argument=$release-*" ;; *) set -- "$@" "$argument" ;; esac
	done
	in_english apt-get install -y --allow-downgrades --no-remove -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 \
		-o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold "$@"
}

apt_hold_again() {
	[ -s "$state/held" ] || return 0
	when_unlocked apt-mark hold $(cat "$state/held") || fail "the holds in $state/held are still lifted"
	rm "$state/held"
}

# apt's daily jobs take its locks at any hour, and only `apt-get install` can be told to wait for them.
when_unlocked() {
	tries=150
	until in_english "$@" >"$job/apt" 2>&1; do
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
	apt_update && return
	key_rejected && apt_fetch_key "$job" $apt_sources && apt_replace_key "$keyring" "$job" && apt_update && return
	fail "apt-get update failed, so the repository and its key are as they were"
}

# With an old index to fall back on, apt only warns of a rejected key, and exits with 0.
apt_update() { when_unlocked apt-get "$@" update && ! key_rejected; }

key_rejected() { grep -F "$this_minor" "$job/apt" | grep -qi signature; }

# apt_fetch_key FOLDER FILE... saves a renewal of $keyring in the folder. The signing key expires, and each repository
# serves its renewal. Only HTTPS is trusted with that.
apt_fetch_key() {
	into=$1
	shift
	source=$(naming "$this_minor" "$@" | head -n 1)
	[ -n "$source" ] || return 1
	entry=$(grep -E "^[^#]*$this_minor|^Signed-By:" "$source" | tr -d '\r')
	url=$(echo "$entry" | grep -oE "https://[^ ]*${this_minor}deb" | head -n 1)
	keyring=$(echo "$entry" | sed -nE 's#.*(signed-by=|Signed-By: *)(/[^] ,]+).*#\2#p' | sort -u)
	[ -n "$url" ] && [ -f "$keyring" ] || return 1
	curl -fsSL --proto =https --max-time 60 -o "$into/Release.key" "$url/Release.key" || return 1
	case $keyring in
	*.asc) cp "$into/Release.key" "$into/renewed-${keyring##*/}" ;;
	*) gpg --batch --no-options --homedir "$into" --dearmor <"$into/Release.key" >"$into/renewed-${keyring##*/}" ;;
	esac
}

apt_replace_key() {
	step "renewing the signing key in $1"
	keep_copy "$1" && cat "$2/renewed-${1##*/}" >"$1"
}

# apt_index FOLDER SCOPE gives apt a config, sources, an index and a cache of its own there, and none of the host's hooks.
apt_index() {
	folder=$1
	umask 022
	chmod 755 "$folder" # apt downloads as an unprivileged user
	mkdir -p "$folder/lists/partial" "$folder/archives/partial"
	copy_repositories "$folder/sources" "$2" $apt_sources
	if [ -z "$wanted" ]; then # the distribution's indexes are large, and mostly up to date
		ln /var/lib/apt/lists/*_* "$folder/lists" 2>/dev/null || true
	fi
	cat >"$folder/apt.conf" <<-EOF
		#clear APT::Update::Pre-Invoke;
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
		#clear APT::Update::Post-Invoke-Stats;
		Acquire::Retries "1";
		Acquire::http::Timeout "20";
		Dir::Etc::SourceList "/dev/null";
		Dir::Etc::SourceParts "$folder/sources";
		Dir::State::Lists "$folder/lists";
		Dir::Cache "$folder";
		Dir::Cache::Archives "$folder/archives";
	EOF
	apt_update -c "$folder/apt.conf" && return
	key_rejected && apt_fetch_key "$folder" "$folder"/sources/* || return 1
	echo "$keyring" >"$folder/keyring-for"
	sed -i "s#$keyring#$folder/renewed-${keyring##*/}#" "$source"
	apt_update -c "$folder/apt.conf"
}

apt_offers() (
	apt_index "$1" kubernetes >/dev/null 2>&1 || true
	# Each "Err" is followed by its reason. A repository that is not there offers nothing, which is an answer too.
	if grep -qE '^(Hit|Get|Err):' "$job/apt" && ! grep -A1 '^Err:' "$job/apt" | grep '^ ' | grep -qv ' 404 '; then echo "index read"; fi
	for package in kubeadm kubelet kubectl; do
		apt-cache -c "$1/apt.conf" madison "$package" 2>/dev/null | awk '{ print "offer", $1, $3 }'
		dpkg-query -W -f 'offer ${Package} ${Version}\n' "$package" 2>/dev/null || true
	done
)

apt_download() (
	apt_index "$1" "$2" || true # some other repository's failure may not matter
	shift 2
	apt_get_install -c "$folder/apt.conf" --download-only --allow-change-held-packages -o Debug::NoLocking=true "$@"
)

apt_unpack() {
	for file in "$1/archives/$2"_*.deb; do
		[ -f "$file" ] && dpkg-deb -x "$file" "$1/unpacked" || return 1
	done
}
