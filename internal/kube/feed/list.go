package feed

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// pageSize bounds how many untrimmed objects are in memory at once.
const pageSize = 500

// Object is one of Kubernetes's own typed objects.
type Object interface {
	metav1.Object
	runtime.Object
}

// Kind says where a resource is, and what to keep of it.
type Kind[T Object] struct {
	API      func(kubernetes.Interface) rest.Interface
	Resource string
	// Namespace is empty for all of them.
	Namespace string
	// Trim returns a copy with only the fields that are read.
	Trim func(T) T
	// Topics are what an object can be found by, and whose subscribers hear of its changes.
	Topics func(T) []Topic
	// Unwatched is how long a list serves by itself, if the role may not watch. With none, that is an error.
	Unwatched time.Duration
}

func (k Kind[T]) request(client kubernetes.Interface, options metav1.ListOptions) *rest.Request {
	return k.API(client).Get().UseProtobufAsDefault().NamespaceIfScoped(k.Namespace, k.Namespace != "").
		Resource(k.Resource).VersionedParams(&options, scheme.ParameterCodec)
}

// List reads every object from the API server, in pages of one snapshot, and returns them trimmed.
func (k Kind[T]) List(ctx context.Context, client kubernetes.Interface) (objects []T, revision string, err error) {
	var trimming errgroup.Group // of one page, while the next is fetched
	trimming.SetLimit(1)
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		var page runtime.Object
		if page, err = k.request(client, options).Do(ctx).Get(); err != nil {
			break
		}
		trimming.Go(func() error {
			return meta.EachListItem(page, func(item runtime.Object) error {
				objects = append(objects, k.Trim(item.(T)))
				return nil
			})
		})
		list := page.(metav1.ListInterface)
		if options.Continue = list.GetContinue(); options.Continue == "" {
			revision = list.GetResourceVersion()
			break
		}
	}
	if err = cmp.Or(trimming.Wait(), err); err != nil {
		return nil, "", fmt.Errorf("listing %s: %w", k.Resource, err)
	}
	return objects, revision, nil
}
