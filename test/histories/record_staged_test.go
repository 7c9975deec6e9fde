//go:build record

package histories

import (
	"context"
	"testing"

	"github.com/refit-project/refit/test/cloud"
	"github.com/refit-project/refit/test/eks"
	"github.com/refit-project/refit/test/openshift"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestRecordTheStagesOfADelegatedUpgrade(t *testing.T) {
	r := rig.NewOld(t)
	server := eks.Start(t, rig.Name, "1.33", r.Config.Host)
	fleet := &eks.Fleet{Server: server, Cluster: r.Cluster}
	server.OnUpdate(fleet.Work)
	server.AddGroup(eks.Group{Name: "a"})
	server.AddAddOn(eks.AddOn{Name: "kube-proxy", Version: "v1.33.3-eksbuild.4", Offers: map[string][]string{"1.34": {"v1.34.0-eksbuild.2"}}})
	r.AddNodes(fleet.Node("a", sandbox.OldVersion), fleet.Node("a", sandbox.OldVersion))
	r.Start(rig.Config{Cluster: "provider: {eks: {}}", Env: cloud.Environment(server.URL)})

	r.Refit("upgrade", "--to", "1.34", "--yes").Exits(0)
	save(r, "cluster-staged", "WorkflowId = 'refit/prod'")
}

func TestRecordAPlatformsUpgradeThatIsPausedMidway(t *testing.T) {
	c := openshift.Install(rig.NewOld(t), map[string][]string{"worker": {"w1", "w2"}})
	began := make(chan struct{})
	c.OnNode = func(ctx context.Context, node string) error {
		if node == "w1" {
			close(began)
			c.AwaitPause(ctx, "worker")
		}
		return nil
	}
	c.Operate()
	c.Start(rig.Config{Cluster: "provider: {openShift: {}}", Kubeconfig: c.Kubeconfig})

	run := c.Refit("upgrade", "--to", openshift.New, "--yes")
	<-began
	c.Refit("pause").Exits(0)
	c.AwaitPause(t.Context(), "worker")
	c.Refit("resume").Exits(0)
	run.Exits(0)
	save(c.Rig, "cluster-platform", "WorkflowId = 'refit/prod'")
}
