// Package kubeup builds, in an emulated AWS account, the resources of a cluster as kube-up left them.
package kubeup

import (
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/test/cloud"
)

// Zone is where the master and its volumes are.
const Zone = cloud.Region + "a"

const image = "ami-12c6146b"

// Cluster holds the ids of a cluster's resources. They carry the tag KubernetesCluster unless a comment says otherwise.
type Cluster struct {
	Name string

	VPC, Subnet, RouteTable, DHCPOptions string
	// Gateway has no tags.
	Gateway string

	MasterSecurityGroup, WorkerSecurityGroup string
	// BalancerSecurityGroup has no tags, and both load balancers use it.
	BalancerSecurityGroup string

	// Master has the tag Role=NAME-master, and is in no group.
	Master string
	// RootVolume is the master's, and has no tags.
	RootVolume string
	// EtcdVolume is attached to the master and named NAME-master-pd.
	EtcdVolume string

	// Group has the sizes 1, 2 and 4 (minimum, desired, maximum), and Workers are its members.
	Group   string
	Workers []string

	ClassicBalancer string
	// Balancer is an ARN. It carries kubernetes.io/cluster/NAME=owned, as Kubernetes tags those that it makes.
	Balancer string

	t       *testing.T
	clients *aws.Clients
}

// Build makes a cluster in a VPC of its own. The name has at most 28 letters, digits and hyphens.
func Build(t *testing.T, clients *aws.Clients, name string) *Cluster {
	t.Helper()
	c := &Cluster{Name: name, t: t, clients: clients}
	c.buildNetwork()
	c.buildMaster()
	c.Group = name + "-minion-group"
	c.Workers = c.AddGroup(c.Group, 2, map[string]string{aws.TagLegacyCluster: name, "Role": name + "-minion"})
	c.ClassicBalancer = name + "-api"
	c.AddClassicBalancer(c.ClassicBalancer, c.BalancerSecurityGroup, map[string]string{aws.TagLegacyCluster: name})
	c.buildBalancer()
	return c
}

// Lasting lists the cluster's own resources other than its workers: all that an adoption moves.
func (c *Cluster) Lasting() []string {
	return []string{
		c.VPC, c.Subnet, c.RouteTable, c.DHCPOptions, c.Gateway, c.MasterSecurityGroup, c.WorkerSecurityGroup,
		c.BalancerSecurityGroup, c.Master, c.EtcdVolume, c.Group, c.ClassicBalancer, c.Balancer,
	}
}

func (c *Cluster) buildNetwork() {
	ctx, client := c.t.Context(), c.clients.EC2
	vpc, err := client.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: sdk.String("172.20.0.0/16")})
	require.NoError(c.t, err)
	c.VPC = *vpc.Vpc.VpcId
	c.Subnet = c.addSubnet("172.20.0.0/24", Zone)

	table, err := client.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: &c.VPC})
	require.NoError(c.t, err)
	c.RouteTable = *table.RouteTable.RouteTableId

	gateway, err := client.CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{})
	require.NoError(c.t, err)
	c.Gateway = *gateway.InternetGateway.InternetGatewayId
	_, err = client.AttachInternetGateway(ctx, &ec2.AttachInternetGatewayInput{InternetGatewayId: &c.Gateway, VpcId: &c.VPC})
	require.NoError(c.t, err)

	options, err := client.CreateDhcpOptions(ctx, &ec2.CreateDhcpOptionsInput{
		DhcpConfigurations: []types.NewDhcpConfiguration{{Key: sdk.String("domain-name"), Values: []string{"ec2.internal"}}},
	})
	require.NoError(c.t, err)
	c.DHCPOptions = *options.DhcpOptions.DhcpOptionsId
	_, err = client.AssociateDhcpOptions(ctx, &ec2.AssociateDhcpOptionsInput{DhcpOptionsId: &c.DHCPOptions, VpcId: &c.VPC})
	require.NoError(c.t, err)

	c.MasterSecurityGroup, c.WorkerSecurityGroup = c.addSecurityGroup("master"), c.addSecurityGroup("minion")
	c.BalancerSecurityGroup = c.addSecurityGroup("elb")
	c.Tag(aws.TagLegacyCluster, c.Name, c.VPC, c.Subnet, c.RouteTable, c.DHCPOptions, c.MasterSecurityGroup, c.WorkerSecurityGroup)
}

func (c *Cluster) addSubnet(block, zone string) string {
	subnet, err := c.clients.EC2.CreateSubnet(c.t.Context(), &ec2.CreateSubnetInput{VpcId: &c.VPC, CidrBlock: &block, AvailabilityZone: &zone})
	require.NoError(c.t, err)
	return *subnet.Subnet.SubnetId
}

func (c *Cluster) addSecurityGroup(role string) string {
	name := "kubernetes-" + role + "-" + c.Name
	group, err := c.clients.EC2.CreateSecurityGroup(c.t.Context(), &ec2.CreateSecurityGroupInput{VpcId: &c.VPC, GroupName: &name, Description: &name})
	require.NoError(c.t, err)
	return *group.GroupId
}

func (c *Cluster) buildMaster() {
	c.Master = c.AddInstance(c.MasterSecurityGroup)
	c.RootVolume = *c.Instance(c.Master).BlockDeviceMappings[0].Ebs.VolumeId
	c.EtcdVolume = c.AddVolume()
	c.Attach(c.EtcdVolume, c.Master)
	c.Tag(aws.TagLegacyCluster, c.Name, c.Master, c.EtcdVolume)
	c.Tag("Role", c.Name+"-master", c.Master)
	c.Tag("Name", c.Name+"-master-pd", c.EtcdVolume)
}
