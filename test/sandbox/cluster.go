// Package sandbox runs a Kubernetes cluster on loopback, for tests and the demo.
//
// etcd, the API server, the controller manager and the scheduler are the real programs, so evictions, disruption
// budgets, scheduling and RBAC are Kubernetes's own. Kubelets and machines are simulated. An observer records what
// happens to the cluster, so that a test need not take refit's word for it.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/refit-project/refit/test/daemon"
)

// Options configure Start. The zero value works.
type Options struct {
	// Dir holds logs, credentials and etcd's data. The default is a temporary directory that Close removes.
	Dir string
	// Version is the control plane's. The default is OldVersion.
	Version string
	// NodeGrace is how long a kubelet may be silent before its node is Ready=Unknown. The default is 6 s.
	// Kubelets renew their leases six times in that period, so raise it for hundreds of nodes.
	NodeGrace time.Duration
	// WatchCache turns on the API server's watch cache, as in a real cluster. The observer may then miss what happens
	// just before the API server restarts. It needs the newer etcd that `make bench` builds.
	WatchCache bool
	// Audit has the API server log User's requests, for Requests.
	Audit bool
	// Env is added to the servers' environment.
	Env []string
}

// Cluster is a running sandbox. Its methods may be called concurrently, except for Reset and Close.
type Cluster struct {
	Dir            string
	Client         kubernetes.Interface // an administrator, with no rate limit
	Config         *rest.Config         // what Client was made from
	Kubeconfig     string               // the path of an administrator's kubeconfig
	UserKubeconfig string               // the path of User's kubeconfig

	dynamic  dynamic.Interface
	metadata metadata.Interface
	plane    *controlPlane
	fleet    *fleet
	machines *machines
	observer atomic.Pointer[observer]
	builtIn  map[objectID]bool // what Reset leaves alone
	ownsDir  bool
	moving   sync.Mutex // held while mirror pods and the programs behind them change version
}

// Start returns a cluster with no nodes. ctx bounds only the start; the cluster runs until Close.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{Dir: options.Dir}
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the sandbox: %w", err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) error {
	release, err := findRelease(cmp.Or(options.Version, OldVersion))
	if err != nil {
		return err
	}
	if err := c.makeDir(); err != nil {
		return fmt.Errorf("making its directory: %w", err)
	}
	ports, err := daemon.FreePorts(ctx, 3)
	if err != nil {
		return err
	}
	if err := writeCredentials(c.Dir, fmt.Sprintf("https://127.0.0.1:%d", ports[0])); err != nil {
		return err
	}
	if err := c.makeClients(); err != nil {
		return fmt.Errorf("making clients: %w", err)
	}
	grace := cmp.Or(options.NodeGrace, 6*time.Second)
	c.plane = &controlPlane{dir: c.Dir, port: ports[0], nodeGrace: grace, client: c.Client, release: release}
	c.plane.watchCache, c.plane.env = options.WatchCache, options.Env
	if options.Audit {
		if c.plane.auditFlags, err = writeAuditPolicy(c.Dir); err != nil {
			return err
		}
	}
	if err := c.plane.startEtcd(ctx, ports[1], ports[2]); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	if err := c.rememberBuiltIn(ctx); err != nil {
		return err
	}
	return c.startSimulation(ctx)
}

func (c *Cluster) makeDir() (err error) {
	if c.Dir == "" {
		c.Dir, err = os.MkdirTemp("", "refit-sandbox-")
		c.ownsDir = true
		return err
	}
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return err
	}
	return os.MkdirAll(c.Dir, 0o700)
}

func (c *Cluster) makeClients() (err error) {
	c.Kubeconfig, c.UserKubeconfig = filepath.Join(c.Dir, adminConfig), filepath.Join(c.Dir, userConfig)
	if c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig); err != nil {
		return err
	}
	c.Config.QPS = -1
	c.Config.WarningHandler = rest.NoWarnings{}
	if c.dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.metadata, err = metadata.NewForConfig(c.Config); err != nil {
		return err
	}
	protobuf := rest.CopyConfig(c.Config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	c.Client, err = kubernetes.NewForConfig(protobuf)
	return err
}

func (c *Cluster) startSimulation(ctx context.Context) (err error) {
	if c.fleet, err = startFleet(ctx, c.Client, c.plane.nodeGrace); err != nil {
		return err
	}
	c.machines, err = startMachines(ctx, c)
	return err
}

func (c *Cluster) stopSimulation(ctx context.Context) (err error) {
	if c.machines != nil {
		err = c.machines.close(ctx)
	}
	if c.fleet != nil {
		c.fleet.close()
	}
	c.observer.Swap(nil).close()
	return err
}

// Close stops everything that the sandbox started. It may be called twice.
func (c *Cluster) Close() error {
	err := c.stopSimulation(context.Background())
	if c.plane != nil {
		err = errors.Join(err, c.plane.close())
	}
	if c.ownsDir {
		err = errors.Join(err, os.RemoveAll(c.Dir))
	}
	return err
}
