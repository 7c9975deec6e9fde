// Command capi runs Cluster API's core controllers and admission webhooks for the tests. Cluster API's own program
// listens on every interface; this one listens on loopback. It is a module of its own, so that refit does not depend
// on the controllers.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // the CRDs still serve it, so the conversion webhook needs it
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/feature"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

const name = "cluster-api"

func main() {
	kubeconfig := flag.String("management", "", "the management cluster's kubeconfig")
	source := flag.String("source", "", "the folder of the module sigs.k8s.io/cluster-api")
	port := flag.Int("port", 0, "the port for the webhooks")
	flag.Parse()
	if err := run(*kubeconfig, filepath.Join(*source, "core", "config"), *port); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(kubeconfig, manifests string, port int) error {
	ctrl.SetLogger(klog.Background())
	if err := feature.MutableGates.Set("ClusterTopology=true"); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	types := runtime.NewSchemeBuilder(apiextensionsv1.AddToScheme, clusterv1beta1.AddToScheme, clusterv1.AddToScheme, runtimev1.AddToScheme)
	if err := types.AddToScheme(scheme.Scheme); err != nil {
		return err
	}

	// An empty scheme keeps envtest from looking for conversion webhooks: only the storage version is used here.
	crds := envtest.CRDInstallOptions{Paths: []string{filepath.Join(manifests, "crd", "bases")}, Scheme: runtime.NewScheme(), MaxTime: time.Minute}
	if _, err := envtest.InstallCRDs(config, crds); err != nil {
		return fmt.Errorf("installing the CRDs: %w", err)
	}
	hooks := envtest.WebhookInstallOptions{
		Paths:            []string{filepath.Join(manifests, "webhook", "manifests.yaml")},
		LocalServingHost: "127.0.0.1", LocalServingPort: port, MaxTime: time.Minute,
	}
	if err := hooks.Install(config); err != nil {
		return fmt.Errorf("installing the webhooks: %w", err)
	}

	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:        scheme.Scheme,
		Metrics:       metrics.Options{BindAddress: "0"},
		Cache:         setup.ManagerCacheOptions(scheme.Scheme, name, "", 10*time.Minute),
		Client:        setup.ManagerClientOptions(),
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: hooks.LocalServingCertDir}),
	})
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	if err := register(ctx, manager); err != nil {
		return err
	}
	return manager.Start(ctx)
}
