// Command etcd is etcd, at a version of the kind that Kubernetes ships with. With conda-forge's older one, the
// API server answers no consistent list from its watch cache. It is a module of its own, to keep etcd out of refit's.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
