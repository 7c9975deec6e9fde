package karpenter

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// Surge implements provider.Replacer. A node with no pod to move gets no successor.
func (p *Provider) Surge(ctx context.Context, run upgrade.Run, id string) error {
	s, err := p.look(ctx, run)
	if err != nil {
		return err
	}
	pool, old := s.find(id)
	if old == nil {
		return upgrade.Failf(upgrade.NodeGone, "instance %s no longer exists", id)
	}
	pods, err := s.podsOf(ctx, old)
	if err != nil || !slices.ContainsFunc(pods, hasToMove) {
		return err
	}
	return s.patch(ctx, nodePools, pool.Name, marking(markSuccessor+suffixFor(id), &id))
}

func (s *snapshot) podsOf(ctx context.Context, c *nodeClaim) ([]corev1.Pod, error) {
	if c.Status.NodeName == "" {
		return nil, nil
	}
	pods, err := s.PodsOn(ctx, c.Status.NodeName)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return kube.Finished(&pod) || kube.SmokeTestPod(&pod) }), err
}

func hasToMove(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner == nil || owner.Kind != "DaemonSet" && owner.Kind != "Node"
}

func (s *snapshot) forgetSuccessor(ctx context.Context, pool *nodePool, id string) error {
	return s.patch(ctx, nodePools, pool.Name, marking(markSuccessor+suffixFor(id), nil))
}

// surging is nil unless the instance is to have a successor.
func (s *snapshot) surging(id string) *nodePool {
	if i := slices.IndexFunc(s.pools, func(pool *nodePool) bool { return pool.wantsSuccessor(id) }); i >= 0 {
		return s.pools[i]
	}
	return nil
}

// Successor implements provider.Replacer. It asks again if Karpenter drops the NodeClaim, as it does when it finds no capacity.
func (p *Provider) Successor(ctx context.Context, run upgrade.Run, id string) (successor, waitingFor string, err error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return "", "", err
	}
	pool := s.surging(id)
	if pool == nil {
		return "", "", nil
	}
	_, old := s.find(id)
	switch c := pool.successorOf(id); {
	case c == nil && old == nil:
		return "", "", nil
	case c == nil && pool.overLimit(old) != "":
		return "", fmt.Sprintf("room for a successor under the NodePool's limit of %s", pool.overLimit(old)), nil
	case c == nil:
		return "", "Karpenter to find capacity for the NodeClaim " + pool.successorName(id), p.askIfRoom(ctx, run, id)
	case c.leaving():
		return "", "Karpenter to remove the NodeClaim " + c.Name + ", which it has given up", nil
	case old != nil && pool.hasOldImage(c): // it was launched just as the class changed
		waitingFor, err = s.remove(ctx, c)
		return "", waitingFor, err
	case c.id() == "":
		return "", c.lacks("Launched"), nil
	case !c.is("Initialized"):
		return c.id(), c.lacks("Initialized"), nil
	default:
		return c.id(), "", nil
	}
}

func (p *Provider) askIfRoom(ctx context.Context, run upgrade.Run, id string) error {
	p.asking.Lock()
	defer p.asking.Unlock()
	s, err := p.look(ctx, run)
	if err != nil {
		return err
	}
	if pool, old := s.find(id); old != nil && pool.overLimit(old) == "" {
		return s.ask(ctx, pool, old)
	}
	return nil
}

// Reinstate implements provider.Replacer.
func (p *Provider) Reinstate(ctx context.Context, run upgrade.Run, id string) (surplus, waitingFor string, err error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return "", "", err
	}
	pool := s.surging(id)
	if pool == nil {
		return "", "", nil
	}
	switch c := pool.successorOf(id); {
	case c == nil:
		return "", "", s.forgetSuccessor(ctx, pool, id)
	case c.id() != "" && !c.leaving():
		return c.id(), "", nil
	default:
		waitingFor, err = s.remove(ctx, c)
		return "", waitingFor, err
	}
}
