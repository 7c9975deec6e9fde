//go:build integration

package integration

import (
	"cmp"
	"context"
	"testing"

	"github.com/refit-project/refit/test/conformance"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestTheCommandProviderConforms(t *testing.T) {
	r := rig.NewOld(t)
	r.AddNodes(rig.Workers("w", "", 3)...)
	r.Run(sandbox.Deployment("web", 3))
	p := conformance.Platform{Rig: r, ControlPlane: &conformance.Meter{}, Workers: &conformance.Meter{}, MaxUnavailable: 1}
	metered := func(meter *conformance.Meter, work func(context.Context, sandbox.Call) error) func(context.Context, sandbox.Call) error {
		return func(ctx context.Context, call sandbox.Call) error {
			if err := meter.Work(ctx, cmp.Or(call.Node, "control plane")); err != nil {
				return err
			}
			return work(ctx, call)
		}
	}
	r.OnControlPlane(metered(p.ControlPlane, r.DefaultControlPlane))
	r.OnUpdate(metered(p.Workers, r.DefaultUpdate))
	r.Start(rig.Config{ControlPlane: true})
	conformance.Run(t, p)
}
