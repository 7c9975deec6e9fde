# Each minor has a repository of its own. Matching only its path takes in mirrors, and leaves out CRI-O's.
release=${REFIT_VERSION#v}
any_minor='core:/stable:/v[0-9]+\.[0-9]+/'
this_minor="core:/stable:/v${release%.*}/"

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

# Points the files at the target's minor, unless one of them has it already.
switch_repository() {
	[ -z "$(naming "$this_minor" "$@")" ] || return 0
	naming "$any_minor" "$@" | while read -r file; do
		step "pointing $file at $this_minor"
		keep_copy "$file"
		sed -i --follow-symlinks -E "/^[[:space:]]*#/! s#$any_minor#$this_minor#g" "$file"
	done
}

install_packages() { "$(package_manager)_install" "$@"; }
