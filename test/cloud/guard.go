package cloud

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/refit-project/refit/test/cloud/iam"
	"github.com/refit-project/refit/test/cloud/model"
)

// nodeRole is in every launch template, and in the manual's policy.
const nodeRole = "arn:aws:iam::111122223333:role/prod-nodes"

// Guard is an endpoint for refit in front of a bare emulator. Like an Account, it refuses a call that breaks the API's
// constraints or that the policies do not allow, and fails the test.
func Guard(t *testing.T, moto string, policies ...iam.Policy) string {
	policy := slices.Concat(policies...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, raw *http.Request) {
		r := readRequest(raw)
		answer, refused := r.vet(t, policy, nil)
		if !refused {
			answer = r.forward(context.WithoutCancel(raw.Context()), moto)
		}
		answer.write(w)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// AdoptionPolicy is for a store in a folder, or at s3://state/clusters, and for a new name under example.com.
func AdoptionPolicy(t *testing.T, cluster string) iam.Policy {
	return append(iam.Documented(t, "guides/retagging.md"), iam.Documented(t, "guides/adoption.md", "my-state", "state", "OLD", cluster, "NEW", "*.example.com")...)
}

// AllowRetagging adds that policy to the provider's, which is for the cluster "prod".
func (a *Account) AllowRetagging() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.policy = append(a.policy, iam.Documented(a.t, "guides/retagging.md")...)
}

func (a *Account) vet(r *request) (answer reply, refused bool) {
	a.mu.Lock()
	policy, tags := a.policy, map[string]map[string]string{}
	for _, name := range r.resources() {
		if g := a.group(name); g != nil {
			tags[name] = g.clone().Tags
		} else if i := a.instance(name); i != nil {
			tags[name] = i.launchTags
		} else if b := a.balancers[name]; b != nil {
			tags[name] = b.tags
		}
	}
	a.mu.Unlock()
	return r.vet(a.t, policy, tags)
}

// vet also fails the test, because refit may get past a refusal. tags is by resource.
func (r *request) vet(t testing.TB, policy iam.Policy, tags map[string]map[string]string) (answer reply, refused bool) {
	if r.cutShort {
		return r.invalid("The request is incomplete"), true
	}
	if err := r.checkConstraints(); err != nil {
		t.Errorf("AWS would refuse this call: %v", err)
		return r.invalid("The request breaks a constraint"), true
	}
	if action := policy.Lacks(r.permissions(tags)...); action != "" {
		t.Errorf("the documented IAM policy lacks %s for %s %v", action, r.Action, r.resources())
		return r.deny(action), true
	}
	return reply{}, false
}

func (r *request) deny(action string) reply {
	code := "AccessDenied"
	if r.Service == "ec2" {
		code = "UnauthorizedOperation"
	}
	return r.refuse(code, "User: test is not authorized to perform: %s", action)
}

func (r *request) checkConstraints() error {
	name := r.Service
	if name == "elasticloadbalancing" {
		name = map[string]string{"2012-06-01": "elb", "2015-12-01": "elbv2"}[r.get("Version")]
	}
	service, err := model.Load(name)
	if err != nil {
		return err
	}
	switch name {
	case "ssm", serviceLattice:
		return service.CheckJSON(r.Action, r.raw.URL, r.body)
	case "s3":
		bucket, key, _ := strings.Cut(r.raw.URL.Path[1:], "/")
		return service.Check(r.Action, map[string]any{"Bucket": bucket, "Key": key})
	}
	return service.CheckForm(r.Params)
}

// resources names those whose tags a policy may ask for.
func (r *request) resources() []string {
	names := slices.Concat(r.list("ResourceId.%d"), r.list("InstanceId.%d"), r.list("Tags.member.%d.ResourceId"))
	for _, parameter := range []string{"AutoScalingGroupName", "InstanceId", "LoadBalancerName", "TargetGroupArn"} {
		names = append(names, r.Params[parameter]...)
	}
	return names
}

// permissions includes those that AWS asks of the caller for what it does on the caller's behalf.
func (r *request) permissions(tags map[string]map[string]string) (needed []iam.Request) {
	action := r.Service + ":" + r.Action
	if r.Service == "s3" {
		action = strings.Replace(action, "ListObjectsV2", "ListBucket", 1)
		return []iam.Request{{Action: action, Resource: "arn:aws:s3:::" + strings.Trim(r.raw.URL.Path, "/")}}
	}
	for _, name := range r.resources() {
		keys := map[string]string{}
		for key, value := range tags[name] {
			keys["aws:ResourceTag/"+key] = value
		}
		needed = append(needed, iam.Request{Action: action, Keys: keys})
	}
	if needed == nil {
		needed = []iam.Request{{Action: action}}
	}
	// Every template is taken to have a role, and to tag its instances.
	if r.Params.Has("LaunchTemplate.LaunchTemplateId") || r.Params.Has("MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.LaunchTemplateId") {
		needed = append(needed,
			iam.Request{Action: "ec2:RunInstances"}, iam.Request{Action: "iam:PassRole", Resource: nodeRole},
			iam.Request{Action: "ec2:CreateTags", Keys: map[string]string{"ec2:CreateAction": "RunInstances"}})
	}
	if r.get("ResolveAlias") == "true" {
		needed = append(needed, iam.Request{Action: "ssm:GetParameters"})
	}
	return needed
}
