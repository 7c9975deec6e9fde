# dnf fetches the key from gpgkey, which moves with baseurl.
dnf_install() (
	trap put_back EXIT
	switch_repository /etc/yum.repos.d/*.repo
	keep=
	[ "$*" != kubeadm ] || keep=--setopt=keepcache=1 # or this install would discard the kubelet's download
	{ [ -e "$downloads/complete" ] && dnf_get /etc/yum.repos.d --cacheonly $keep "$@"; } ||
		dnf_get /etc/yum.repos.d --refresh $keep "$@" ||
		fail "dnf install failed, so the repository is as it was"
	rm -f "$job/edited"
)

# dnf_get FOLDER ARGUMENT... adds the version to each argument that is one of Kubernetes's packages.
dnf_get() {
	lift=$(dnf_lift "$1")
	shift
	for argument; do
		shift
		case $argument in kube*) set -- "$@" "$argument-$release-*" ;; *) set -- "$@" "$argument" ;; esac
	done
	dnf install -y "$lift" "$@"
}

# Prints the flag that lifts the excludes of the folder's Kubernetes repository for one command, so that no file changes.
dnf_lift() {
	repository=$(awk -F '[][]' -v path="$this_minor" '
		/^\[/ { id = $2 }
		/^baseurl/ && index($0, path) { print id; exit }' "$1"/*.repo)
	lift=--disableexcludes
	if has dnf5; then lift=--setopt=disable_excludes; fi
	echo "$lift=main,${repository:-kubernetes}"
}

# Prints the flags that keep dnf's writes in the folder.
dnf_private() { echo "--setopt=cachedir=$1/cache --setopt=system_cachedir=$1/cache --setopt=logdir=$1/log"; }

dnf_offers() (
	copy_repositories "$1/repos" kubernetes /etc/yum.repos.d/*.repo
	if LC_ALL=C dnf repoquery -y "$(dnf_lift "$1/repos")" "--setopt=reposdir=$1/repos" $(dnf_private "$1") '--setopt=*.skip_if_unavailable=0' \
		--queryformat 'offer %{name} %{version}\n' kubeadm kubelet kubectl 2>"$job/dnf" || grep 'Status code: 404' "$job/dnf" | grep -qF "$this_minor"; then
		echo "index read"
	fi
	rpm -q --queryformat 'offer %{name} %{version}\n' kubeadm kubelet kubectl 2>/dev/null || true
)

# The scope "all" uses dnf's own cache, because the distribution's metadata is large.
dnf_download() (
	folder=$1 private=
	[ "$2" = all ] || private=$(dnf_private "$1")
	copy_repositories "$folder/repos" "$2" /etc/yum.repos.d/*.repo
	shift 2
	dnf_get "$folder/repos" --downloadonly --refresh "--setopt=reposdir=$folder/repos" $private "$@"
)

dnf_unpack() {
	file=$(find "$1" /var/cache/dnf /var/cache/libdnf5 -name "$2-$release-*.rpm" 2>/dev/null | head -n 1)
	[ -n "$file" ] && mkdir -p "$1/unpacked" && rpm2archive - <"$file" | tar -xzC "$1/unpacked"
}
