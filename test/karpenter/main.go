// Command karpenter runs Karpenter's real controllers for the tests, over a cloud whose machines the test keeps. Karpenter's
// own operator listens on every interface; this listens on none. It is a module of its own, so that refit does not
// depend on the controllers.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: karpenter KUBECONFIG SOURCE CLOUD_URL")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run takes the CRDs from source, which is the folder of the module sigs.k8s.io/karpenter.
func run(kubeconfig, source, cloudURL string) error {
	ctrl.SetLogger(klog.Background())
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	crds := envtest.CRDInstallOptions{Paths: []string{filepath.Join(source, "pkg", "apis", "crds")}, CRDs: classCRDs(), Scheme: runtime.NewScheme(), MaxTime: time.Minute}
	if _, err := envtest.InstallCRDs(config, crds); err != nil {
		return fmt.Errorf("installing the CRDs: %w", err)
	}

	settings, flags := &options.Options{}, &options.FlagSet{FlagSet: flag.NewFlagSet("karpenter", flag.ContinueOnError)}
	settings.AddFlags(flags)
	if err := settings.Parse(flags); err != nil {
		return err
	}
	ctx := settings.ToContext(ctrl.SetupSignalHandler())
	manager, err := ctrl.NewManager(config, ctrl.Options{Metrics: metrics.Options{BindAddress: "0"}, BaseContext: func() context.Context { return ctx }})
	if err == nil {
		err = index(ctx, manager.GetFieldIndexer())
	}
	if err != nil {
		return err
	}
	api, now := manager.GetClient(), clock.RealClock{}
	machines := &cloud{api: manager.GetAPIReader(), url: cloudURL}
	for _, controller := range controllers.NewControllers(ctx, manager, now, api, events.NewRecorder(manager.GetEventRecorderFor("karpenter")),
		machines, machines, state.NewCluster(now, api, machines), nodeoverlay.NewInstanceTypeStore()) {
		if err := controller.Register(ctx, manager); err != nil {
			return err
		}
	}
	return manager.Start(ctx)
}

// index adds the fields by which the controllers list.
func index(ctx context.Context, indexer client.FieldIndexer) error {
	type field struct {
		of    client.Object
		name  string
		value func(client.Object) string
	}
	fields := []field{
		{&corev1.Pod{}, "spec.nodeName", func(o client.Object) string { return o.(*corev1.Pod).Spec.NodeName }},
		{&corev1.Node{}, "spec.providerID", func(o client.Object) string { return o.(*corev1.Node).Spec.ProviderID }},
		{&storagev1.VolumeAttachment{}, "spec.nodeName", func(o client.Object) string { return o.(*storagev1.VolumeAttachment).Spec.NodeName }},
		{&v1.NodeClaim{}, "status.providerID", func(o client.Object) string { return o.(*v1.NodeClaim).Status.ProviderID }},
	}
	for part, of := range map[string]func(*v1.NodeClassReference) string{
		"group": func(ref *v1.NodeClassReference) string { return ref.Group },
		"kind":  func(ref *v1.NodeClassReference) string { return ref.Kind },
		"name":  func(ref *v1.NodeClassReference) string { return ref.Name },
	} {
		fields = append(fields,
			field{&v1.NodeClaim{}, "spec.nodeClassRef." + part, func(o client.Object) string { return of(o.(*v1.NodeClaim).Spec.NodeClassRef) }},
			field{&v1.NodePool{}, "spec.template.spec.nodeClassRef." + part, func(o client.Object) string { return of(o.(*v1.NodePool).Spec.Template.Spec.NodeClassRef) }})
	}
	for _, f := range fields {
		if err := indexer.IndexField(ctx, f.of, f.name, func(o client.Object) []string { return []string{f.value(o)} }); err != nil {
			return err
		}
	}
	return nil
}
