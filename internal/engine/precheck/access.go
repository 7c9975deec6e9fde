package precheck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// parallelReviews bounds the access reviews in flight.
const parallelReviews = 16

// right is one verb of a kube.Permission.
type right authorizationv1.ResourceAttributes

// Access asks the API server whether the worker may do all that the run needs. Without canRead no other
// check can run, so the finding that says so is never waived.
func Access(ctx context.Context, cluster *kube.Cluster, run upgrade.Run) (findings []upgrade.Finding, canRead bool, err error) {
	missing, err := denied(ctx, cluster, rightsOf(kube.Permissions(run)))
	if err != nil || len(missing) == 0 {
		return nil, err == nil, err
	}
	var names, objects []string
	for _, r := range missing {
		names = append(names, r.String())
		objects = append(objects, "resource/"+r.Resource)
	}
	finding := upgrade.CheckRBAC.Block("the worker is not allowed to "+strings.Join(names, ", "),
		"grant these to the user or service account that the worker connects as", objects...)

	canRead = !slices.ContainsFunc(missing, func(r right) bool { return r.Verb == "get" || r.Verb == "list" || r.Verb == "watch" })
	if !canRead {
		run.SkipChecks, run.Policy.Waivers = nil, nil
		finding.Advice += "; the other checks cannot run until it may read, so this cannot be waived"
	}
	return report(run, []upgrade.Finding{finding}), canRead, nil
}

func rightsOf(permissions []kube.Permission) []right {
	var rights []right
	for _, p := range permissions {
		resource, subresource, _ := strings.Cut(p.Resource, "/")
		for _, verb := range p.Verbs {
			rights = append(rights, right{
				Verb: verb, Group: p.Group, Resource: resource, Subresource: subresource, Namespace: p.Namespace, Name: p.Name,
			})
		}
	}
	return rights
}

func denied(ctx context.Context, cluster *kube.Cluster, rights []right) ([]right, error) {
	allowed := make([]bool, len(rights))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for i, r := range rights {
		group.Go(func() error {
			review, err := cluster.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: new(authorizationv1.ResourceAttributes(r))},
			}, metav1.CreateOptions{})
			if err != nil {
				return fmt.Errorf("asking whether the worker may %s: %w", r, err)
			}
			allowed[i] = review.Status.Allowed
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var missing []right
	for i, r := range rights {
		if !allowed[i] {
			missing = append(missing, r)
		}
	}
	return missing, nil
}

func (r right) String() string {
	text := r.Verb + " " + r.Resource
	for _, part := range []struct{ before, value string }{{".", r.Group}, {"/", r.Subresource}, {" named ", r.Name}, {" in ", r.Namespace}} {
		if part.value != "" {
			text += part.before + part.value
		}
	}
	return text
}
