//go:build integration

package eks_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/cloud"
	"github.com/refit-project/refit/test/eks"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestManagedAndSelfManagedGroupsRollInOneRun(t *testing.T) {
	w := worldOn(rig.New(t, 0), "1.34")
	account := cloud.NewAccount(t, cloud.StartMoto(t))
	account.Bridge(w.Cluster)
	groups := account.AddCluster(rig.Name)
	own := groups.AddGroup(cloud.Group{Name: "own", Desired: 2, Template: account.AddTemplate(account.AddImage(cloud.Image{}))})
	// A managed group has an Auto Scaling group behind it, which has the cluster's tag.
	behind := groups.AddGroup(cloud.Group{
		Name: "eks-managed", Desired: 1, Template: account.AddTemplate(account.AddImage(cloud.Image{NeverJoins: true})),
		Tags: map[string]string{"eks:nodegroup-name": "managed"},
	})
	w.eks.AddGroup(eks.Group{Name: "managed"})
	node := w.fleet.Node("managed", sandbox.OldVersion)
	node.ProviderID = "aws:///" + cloud.ZoneA + "/" + behind[0]
	w.AddNodes(node)
	w.Run(sandbox.Deployment("web", 3))
	image := "image: {id: " + account.AddImage(cloud.Image{Version: sandbox.NewVersion}) + "}"
	env := append(cloud.Environment(account.URL), "AWS_ENDPOINT_URL_EKS="+w.eks.URL)

	naming := w.NewWorker(rig.Config{Cluster: "provider: {eks: {}, autoScaling: {groups: [{name: eks-managed}], " + image + "}}", Env: env})
	assert.Contains(t, naming.Refit("plan", rig.Name, "--to", "1.34").Exits(3), "group/eks-managed")
	naming.Kill()

	w.Start(rig.Config{Cluster: "provider: {eks: {}, autoScaling: {" + image + "}}", Env: env})
	w.upgrade().Exits(0)

	assert.Empty(t, w.Outdated())
	assert.Equal(t, "1.34", w.eks.Group("managed").Version)
	assert.Len(t, account.Terminations(), len(own))
	assert.Equal(t, behind[0], account.Instances("eks-managed")[0].ID)
	assert.Empty(t, account.UnsafeTerminations())
	assert.Empty(t, account.Leftovers())
	w.KeptPromises(1)
}
