# Excludes are lifted for the one command, so no file changes. dnf fetches the key from gpgkey, which moves with baseurl.
dnf_install() (
	trap put_back EXIT
	switch_repository /etc/yum.repos.d/*.repo
	repository=$(awk -F '[][]' -v path="$this_minor" '
		/^\[/ { id = $2 }
		/^baseurl/ && index($0, path) { print id; exit }' /etc/yum.repos.d/*.repo)
	lift=--disableexcludes
	if has dnf5; then lift=--setopt=disable_excludes; fi
	wanted=
	for package; do wanted="$wanted $package-$release-*"; done
	set -f
	dnf install -y --refresh "$lift=main,${repository:-kubernetes}" $wanted ||
		fail "dnf install failed, so the repository is as it was"
	rm -f "$job/edited"
)
