package rig

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/refit-project/refit/internal/kube"
)

// EditNode changes a node, as someone other than refit would. It returns its error, so that a hook can use it.
func (r *Rig) EditNode(ctx context.Context, name string, change func(*corev1.Node)) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 20
	return retry.RetryOnConflict(backoff, func() error {
		node, err := r.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		change(node)
		_, err = r.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

// SetCordon is kubectl cordon, or uncordon.
func (r *Rig) SetCordon(name string, cordoned bool) {
	r.tb().Helper()
	r.Must(r.EditNode(r.tb().Context(), name, func(node *corev1.Node) { node.Spec.Unschedulable = cordoned }))
}

// ReadyPods counts the pods of an app that are serving.
func (r *Rig) ReadyPods(app string) (ready int) {
	r.tb().Helper()
	pods, err := r.Client.CoreV1().Pods("").List(r.tb().Context(), metav1.ListOptions{LabelSelector: "app=" + app})
	r.Must(err)
	for i := range pods.Items {
		if kube.Serving(&pods.Items[i]) {
			ready++
		}
	}
	return ready
}
