package rig

import (
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/config"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/precheck"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

// grant gives the sandbox's user exactly the permissions that the pre-check asks for, so that every test
// proves that they are enough.
func (r *Rig) grant(configPath string) {
	r.tb().Helper()
	loaded, err := config.Load(configPath)
	r.Must(err)
	configured := loaded.Clusters[Name]
	run := upgrade.Run{Policy: configured.Policy, Provider: upgrade.Provider{Replaces: configured.Provider.Replaces()}}

	rules := map[string][]rbacv1.PolicyRule{"": {{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}}}
	for _, p := range kube.Permissions(run) {
		rule := rbacv1.PolicyRule{APIGroups: []string{p.Group}, Resources: []string{p.Resource}, Verbs: p.Verbs}
		if p.Name != "" {
			rule.ResourceNames = []string{p.Name}
		}
		rules[p.Namespace] = append(rules[p.Namespace], rule)
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: sandbox.User}}
	for namespace, rules := range rules {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("refit-", namespace, "-", len(rules))}
		role := rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}
		var binding sandbox.Object = &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role}
		if namespace != "" {
			binding = &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: meta.Name}, Subjects: subjects, RoleRef: role}
		}
		if err := r.Create(r.tb().Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, binding); !apierrors.IsAlreadyExists(err) {
			r.Must(err)
		}
	}

	cluster, err := kube.Source{Kubeconfig: r.UserKubeconfig}.Connect()
	r.Must(err)
	r.Await("the roles to take effect", func() bool {
		missing, _, err := precheck.Access(r.tb().Context(), cluster, run)
		return err == nil && len(missing) == 0
	})
}
