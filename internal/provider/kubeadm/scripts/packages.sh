# Each minor has a repository of its own. Matching only its path takes in mirrors, and leaves out CRI-O's.
release=${REFIT_VERSION#v}
any_minor='core:/stable:/v[0-9]+\.[0-9]+/'
this_minor="core:/stable:/v$minor/"
# What was downloaded ahead stays here until the kubelet is installed, or another version is downloaded.
downloads=/var/cache/refit/$release

# Prints those of the files that have a line in force which matches the pattern.
naming() {
	pattern=$1
	shift
	grep -lsE "^[^#]*$pattern" "$@" || true
}

# Comes before an edit that put_back may have to undo.
keep_copy() { mkdir -p "$job/before${1%/*}" && cp -p "$1" "$job/before$1" && echo "$1" >>"$job/edited"; }

put_back() {
	[ -e "$job/edited" ] || return 0
	while read -r file; do cat "$job/before$file" >"$file"; done <"$job/edited"
	rm "$job/edited"
}

# Prints those of the files that have to be pointed at the target's minor: none, if one of them has it already.
behind() { [ -n "$(naming "$this_minor" "$@")" ] || naming "$any_minor" "$@"; }

point_at_target() { sed -i --follow-symlinks -E "/^[[:space:]]*#/! s#$any_minor#$this_minor#g" "$1"; }

switch_repository() {
	behind "$@" | while read -r file; do
		step "pointing $file at $this_minor"
		keep_copy "$file"
		point_at_target "$file"
	done
}

# copy_repositories FOLDER SCOPE FILE... makes copies that point at the target's minor, so that the host's own stay as
# they are. With the scope "kubernetes" it leaves out other repositories, if it can tell which those are.
copy_repositories() {
	into=$1 scope=$2
	shift 2
	mkdir -m 700 "$into" # an address may hold a password
	[ "$scope" = kubernetes ] && [ -n "$(naming "$any_minor" "$@")" ] && wanted=$any_minor || wanted=
	naming "$wanted" "$@" | while read -r file; do cat "$file" >"$into/$(echo "$file" | tr / _)"; done
	behind "$into"/* | while read -r file; do point_at_target "$file"; done
}

# Each package manager has these:
#
#   offers FOLDER              prints "offer PACKAGE VERSION" lines, and "index read" unless there may be more
#   download FOLDER SCOPE PACKAGE...
#   unpack FOLDER PACKAGE      puts a downloaded package's files under FOLDER/unpacked
#   install PACKAGE...
packages() {
	action=$1
	shift
	"$(package_manager)_$action" "$@"
}

install_packages() { packages install "$@"; }
