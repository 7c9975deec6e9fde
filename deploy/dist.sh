#!/bin/sh
# Usage, from the top of the repository: dist.sh DIR VERSION OS/ARCH...
# Writes an archive for each platform into DIR, and their checksums.
set -eu
dist=$1 version=$2
shift 2

mkdir -p "$dist"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
flags="-s -X github.com/refit-project/refit/internal/host/release.version=$version"

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=refit-$version-$os-$arch
	echo "building $name"
	GOOS=$os GOARCH=$arch go build -ldflags "$flags" -o "$stage/$name/refit" ./cmd/refit
	GOOS=$os GOARCH=$arch go build -ldflags "$flags" -o "$stage/$name/refit-worker" ./cmd/refit-worker
	cp -R LICENSE README.md docs deploy "$stage/$name"
	tar -czf "$dist/$name.tar.gz" -C "$stage" "$name"
done

cd "$dist"
sum=$(command -v sha256sum || echo shasum -a 256) # macOS has only the second
$sum "refit-$version"-*.tar.gz >checksums.txt
