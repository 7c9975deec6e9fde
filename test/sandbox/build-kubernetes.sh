#!/bin/sh
# Usage: build-kubernetes.sh VERSION DIR
# Builds Kubernetes's control plane from its Go modules into DIR/bin.
set -eu
version=$1 dir=$2
minor=${version#1.} && minor=${minor%.*}

mkdir -p "$dir/module" "$dir/bin"
cd "$dir/module"
rm -f go.mod go.sum
go mod init sandbox
go mod edit -require "k8s.io/kubernetes@v$version"

# Kubernetes asks for v0.0.0 of the modules in its own tree, which are published as v0.MINOR.PATCH.
manifest=$(go list -mod=mod -m -f '{{.GoMod}}' "k8s.io/kubernetes@v$version")
for module in $(awk '$3 ~ /^\.\/staging\// { print $1 }' "$manifest"); do
	go mod edit -replace "$module=$module@v0.${version#1.}"
done

stamp=k8s.io/component-base/version
go build -mod=mod -o ../bin/ -ldflags "-s -X $stamp.gitVersion=v$version -X $stamp.gitMajor=1 -X $stamp.gitMinor=$minor" \
	k8s.io/kubernetes/cmd/kube-apiserver k8s.io/kubernetes/cmd/kube-controller-manager k8s.io/kubernetes/cmd/kube-scheduler
