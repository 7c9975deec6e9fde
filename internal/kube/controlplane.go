package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/refit-project/refit/internal/upgrade"
)

// The control-plane components that refit looks for among the pods of kube-system.
const (
	ComponentAPIServer = "kube-apiserver"
	ComponentEtcd      = "etcd"
)

// componentNames maps the values of the labels component and k8s-app.
var componentNames = map[string]string{
	ComponentAPIServer: ComponentAPIServer, ComponentEtcd: ComponentEtcd,
	"etcd-manager-main": ComponentEtcd, "etcd-manager-events": ComponentEtcd, // kops
}

// ComponentOf names the control-plane component that a pod runs, or returns "".
func ComponentOf(pod *corev1.Pod) string {
	if pod.Namespace != metav1.NamespaceSystem || Finished(pod) {
		return ""
	}
	return cmp.Or(componentNames[pod.Labels["component"]], componentNames[pod.Labels["k8s-app"]])
}

// ServerVersion asks whichever API server answers.
func (c *Cluster) ServerVersion(ctx context.Context) (upgrade.Version, error) {
	var info version.Info
	body, err := c.Client.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	if err != nil {
		return upgrade.Version{}, fmt.Errorf("asking the API server for its version: %w", err)
	}
	return upgrade.ParseVersion(info.GitVersion)
}

// server is what the API server that answers says of itself.
type server struct {
	version upgrade.Version
	faults  []upgrade.Fault
}

func (c *Cluster) askServer(ctx context.Context) (s server, err error) {
	if s.version, err = c.ServerVersion(ctx); err != nil {
		return s, err
	}
	body, err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").DoRaw(ctx)
	if apierrors.IsInternalError(err) {
		s.faults = []upgrade.Fault{{Text: "the API server is not ready: " + failedChecks(body)}}
	} else if err != nil {
		return s, fmt.Errorf("asking the API server whether it is ready: %w", err)
	}
	return s, nil
}

// componentPods asks by label, because kube-system also holds several pods for each node.
func (c *Cluster) componentPods(ctx context.Context) (found []*corev1.Pod, err error) {
	names := strings.Join(slices.Sorted(maps.Keys(componentNames)), ",")
	for _, selector := range []string{"component in (%[1]s)", "k8s-app in (%[1]s),component notin (%[1]s)"} {
		pods, err := c.Pods(ctx, metav1.NamespaceSystem, metav1.ListOptions{LabelSelector: fmt.Sprintf(selector, names)})
		if err != nil {
			return nil, err
		}
		for i := range pods {
			found = append(found, &pods[i])
		}
	}
	return found, nil
}

// APIServers is the part of an Inventory that needs no list of the nodes.
func (c *Cluster) APIServers(ctx context.Context) ([]upgrade.Version, error) {
	answering, err := c.ServerVersion(ctx)
	if err != nil {
		return nil, err
	}
	pods, err := c.componentPods(ctx)
	return append(apiServerVersions(pods), answering), err
}

// inspectControlPlane fills in the API servers' versions and the control plane's faults.
func inspectControlPlane(inv *upgrade.Inventory, server server, nodes []corev1.Node, pods []*corev1.Pod) {
	inv.APIServers = append([]upgrade.Version{server.version}, apiServerVersions(pods)...)
	var members []*corev1.Node
	for i, m := range inv.Machines {
		if m.Role != upgrade.ControlPlane {
			continue
		}
		members = append(members, &nodes[i])
		if m.Health != upgrade.Healthy {
			inv.ControlPlaneFaults = append(inv.ControlPlaneFaults, upgrade.Fault{Node: m.Name, Text: fmt.Sprintf("%s is %s", m.Name, m.Health)})
		}
	}
	inv.ControlPlaneFaults = slices.Concat(inv.ControlPlaneFaults,
		componentFaults(ComponentAPIServer, pods, members, servesAPI),
		componentFaults(ComponentEtcd, pods, members, etcdHosts(members)),
		server.faults)
}

// apiServerVersions reads image tags, because a load balancer shows only one server's version.
func apiServerVersions(pods []*corev1.Pod) []upgrade.Version {
	var versions []upgrade.Version
	for i := range pods {
		for _, container := range pods[i].Spec.Containers {
			if ComponentOf(pods[i]) != ComponentAPIServer || container.Name != ComponentAPIServer && len(pods[i].Spec.Containers) > 1 {
				continue
			}
			image, _, _ := strings.Cut(container.Image, "@")
			tag := image[strings.LastIndex(image, ":")+1:]
			if v, err := upgrade.ParseVersion(strings.ReplaceAll(tag, "_", "+")); err == nil { // a tag cannot hold a "+"
				versions = append(versions, v)
			}
		}
	}
	return versions
}

// etcdHosts is the nodes with the etcd role or, where none has it, the control-plane nodes.
func etcdHosts(nodes []*corev1.Node) func(*corev1.Node) bool {
	hasRole := func(node *corev1.Node) bool { return hasLabel(node, labelRoleEtcd) }
	if slices.ContainsFunc(nodes, hasRole) {
		return hasRole
	}
	return func(node *corev1.Node) bool {
		return servesAPI(node) && !hasLabel(node, "node-role.kubernetes.io/api-server")
	}
}

// componentFaults holds every host to a component once any pod shows it: a member that is absent is
// no healthier than one that is unready.
func componentFaults(component string, pods []*corev1.Pod, nodes []*corev1.Node, isHost func(*corev1.Node) bool) []upgrade.Fault {
	var faults []upgrade.Fault
	shown := map[string]bool{}
	for _, pod := range pods {
		if ComponentOf(pod) != component {
			continue
		}
		shown[pod.Spec.NodeName] = true
		if !Serving(pod) {
			faults = append(faults, upgrade.Fault{Node: pod.Spec.NodeName, Text: fmt.Sprintf("pod %s is not ready", PodName(pod))})
		}
	}
	for i := range nodes {
		if name := nodes[i].Name; len(shown) > 0 && isHost(nodes[i]) && !shown[name] {
			faults = append(faults, upgrade.Fault{Node: name, Text: fmt.Sprintf("%s has no %s pod", name, component)})
		}
	}
	return faults
}

func failedChecks(readyz []byte) string {
	var failed []string
	for line := range strings.Lines(string(readyz)) {
		if check, isFailure := strings.CutPrefix(line, "[-]"); isFailure {
			name, _, _ := strings.Cut(check, " ")
			failed = append(failed, name)
		}
	}
	return cmp.Or(upgrade.List(failed), "it does not say why")
}
