package openshift

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/engine/precheck"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// ailment is something that OpenShift says is wrong with itself.
type ailment struct {
	object, text string
	since        time.Time
}

func (s *state) ailments(ctx context.Context) ([]ailment, error) {
	operators, err := list[clusterOperator](ctx, s.client, clusterOperators, "")
	if err != nil {
		return nil, err
	}
	var found []ailment
	add := func(object, is string, c *metav1.Condition) {
		if c != nil {
			found = append(found, ailment{object, is + ": " + why(c), c.LastTransitionTime.Time})
		}
	}
	for _, operator := range operators {
		object, status := "clusteroperator/"+operator.Name, operator.Status.Conditions
		add(object, "operator "+operator.Name+" is degraded", status.having("Degraded", metav1.ConditionTrue))
		if status.having("Available", metav1.ConditionTrue) == nil {
			unavailable := status.having("Available", metav1.ConditionFalse)
			if unavailable == nil {
				unavailable = &metav1.Condition{}
			}
			add(object, "operator "+operator.Name+" is not available", unavailable)
		}
	}
	// Failing mostly repeats what an operator says, which may have been waived.
	if len(found) == 0 {
		add(versionObject, "the cluster version operator is failing", s.version.Status.Conditions.having("Failing", metav1.ConditionTrue))
	}
	for _, pool := range s.pools {
		add(poolObject(pool), "pool "+pool.Name+" is degraded", pool.degraded())
	}
	return found, nil
}

func (s *state) checkHealth(ctx context.Context) (findings []upgrade.Finding, err error) {
	ailments, err := s.ailments(ctx)
	if err != nil {
		return nil, err
	}
	finding := blocker
	if s.version.moving() && s.version.heading() == s.target { // operators come and go then, and a refusal would stop nothing
		finding = warning
	}
	for _, a := range ailments {
		findings = append(findings, finding(upgrade.CheckPlatformHealth, a.text, "repair it first; see `oc describe "+a.object+"`", a.object)...)
	}
	for _, pool := range s.workerPoolsLeft() {
		for _, node := range upgrade.Where(pool.nodes, func(node *corev1.Node) bool { return !kube.Ready(node) && !kube.Booting(node) && !inFlight(node) }) {
			findings = append(findings, finding(upgrade.CheckPlatformHealth, "workers are not Ready, and their pools cannot finish without them",
				"repair them, or delete their Machines", upgrade.NodeObject(node.Name))...)
		}
	}
	for _, node := range s.obstacles() {
		findings = append(findings, finding(upgrade.CheckPlatformHealth, "nodes are cordoned or short of disk, so OpenShift counts them as unavailable, and their pools may never finish",
			"uncordon them or free their disks, or delete their Machines", upgrade.NodeObject(node.Name))...)
	}
	if s.run.Policy.SpareWorkers > 0 && !s.version.hasMachineAPI() {
		findings = append(findings, blocker(upgrade.CheckPlatform, "spareWorkers needs the Machine API, which this cluster does not have", "set spareWorkers to 0")...)
	}
	return findings, nil
}

// Validate waits out whatever is wrong.
func (p *Provider) Validate(ctx context.Context, run upgrade.Run) (string, error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return "", err
	}
	if !s.version.reached(s.target) {
		return fmt.Sprintf("the cluster to be on %s, and not heading for %s", s.target, s.version.heading()), nil
	}
	texts, err := s.unexcused(ctx)
	if len(texts) == 0 {
		return "", err
	}
	return "OpenShift to be healthy: " + upgrade.Clauses(texts), nil
}

// unexcused leaves out what the config waives, and what the request did if it is older than the run.
func (s *state) unexcused(ctx context.Context) (texts []string, err error) {
	ailments, err := s.ailments(ctx)
	for _, a := range ailments {
		known := slices.Contains(s.run.SkipChecks, upgrade.CheckPlatformHealth) && a.since.Before(s.run.StartedAt)
		if !known && precheck.WaiverOf(s.run.Policy.Waivers, upgrade.CheckPlatformHealth, a.object) == "" {
			texts = append(texts, a.text)
		}
	}
	return texts, err
}
