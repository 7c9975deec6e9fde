package rig

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

// Trial is a plan's forecast beside what the observer saw of the roll.
type Trial struct {
	Refused, Stuck bool
	// MissedOutages are the workloads that went to no ready pod, which a plan that passed did not list.
	MissedOutages []string
	// Listed counts the interruptions of a plan that passed, and Spared those of them that did not come.
	Listed, Spared int
	// Reruns counts the runs that ended only because a budget took a new pod for its evicted namesake.
	Reruns int
	// Story is the cluster and the output, for when the two differ.
	Story string
}

// TryForecast makes a cluster from the seed, plans its upgrade, and rolls it with the real scheduler whatever the plan said.
// A pod asks for at most that many of a node's 8 CPUs.
func (r *Rig) TryForecast(seed uint64, maxCPUs int) Trial {
	r.tb().Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	nodes, window := Workers("w", "", 2+random.IntN(4)), 1+random.IntN(2)
	for i := range nodes {
		nodes[i].Zone = fmt.Sprint("zone-", i%2)
	}
	r.AddNodes(nodes...)
	story := fmt.Sprintf("%d nodes, %d at once\n", len(nodes), window)
	for i := range 2 + random.IntN(4) {
		story += r.deployAtRandom(random, fmt.Sprint("app", i), len(nodes), maxCPUs)
	}
	r.Start(Config{Policy: fmt.Sprintf("maxUnavailable: %d, validationTimeout: 20s, drain: {timeout: 9s}, smokeTest: {enabled: false}", window)})

	plan := Decode[upgrade.Plan](r.Refit("plan", Name, "--to", sandbox.NewVersion, "-o", "json"))
	trial := Trial{Refused: plan.Blocked(), Story: story}
	for ; ; trial.Reruns++ {
		run := r.Upgrade("--skip-check", string(upgrade.CheckBudgetImpossible))
		trial.Stuck = run.ExitCode() != 0
		trial.Story += run.Output()
		// Kubernetes forgets it after two minutes, which the default drain timeout sits out, and this short one does not.
		if !trial.Stuck || !r.budgetsRememberEvictions() {
			break
		}
		r.Await("the budgets to forget their evictions", func() bool { return !r.budgetsRememberEvictions() })
	}
	for name, lowest := range r.Record().LowestReady {
		listed := slices.ContainsFunc(plan.Interruptions, func(i upgrade.Interruption) bool { return strings.HasSuffix(i.Object, "/"+name) })
		switch {
		case trial.Refused:
		case listed:
			trial.Listed++
			trial.Spared += min(1, lowest)
		case lowest == 0:
			trial.MissedOutages = append(trial.MissedOutages, name)
		}
	}
	return trial
}

func (r *Rig) budgetsRememberEvictions() bool {
	budgets, err := r.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).List(r.tb().Context(), metav1.ListOptions{})
	r.Must(err)
	return slices.ContainsFunc(budgets.Items, func(budget policyv1.PodDisruptionBudget) bool { return len(budget.Status.DisruptedPods) > 0 })
}

// deployAtRandom describes the workload. One that does not fit the cluster is taken away again.
func (r *Rig) deployAtRandom(random *rand.Rand, name string, nodes, maxCPUs int) string {
	ctx, replicas, cpus := r.tb().Context(), int32(1+random.IntN(nodes+1)), random.IntN(maxCPUs+1)
	deployment, set := sandbox.Deployment(name, replicas), sandbox.StatefulSet(name, replicas)
	var workload sandbox.Object = deployment
	spec, remove := &deployment.Spec.Template.Spec, r.Client.AppsV1().Deployments(deployment.Namespace).Delete
	if random.IntN(3) == 0 {
		workload, spec, remove = set, &set.Spec.Template.Spec, r.Client.AppsV1().StatefulSets(set.Namespace).Delete
	}
	spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *resource.NewQuantity(int64(cpus), resource.DecimalSI)

	rules := []string{"none", "none", "none", "anti-affinity", "spread by host", "spread by zone", "one zone", "host port"}
	rule, own := rules[random.IntN(len(rules))], deployment.Spec.Selector
	spreadBy := func(key string) []corev1.TopologySpreadConstraint {
		return []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own}}
	}
	switch rule {
	case "anti-affinity":
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: own}},
		}}
	case "spread by host":
		spec.TopologySpreadConstraints = spreadBy(corev1.LabelHostname)
	case "spread by zone":
		spec.TopologySpreadConstraints = spreadBy(corev1.LabelTopologyZone)
	case "one zone":
		spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "zone-0"}
	case "host port":
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	}
	budgeted := random.IntN(2) == 0

	pods := func() []corev1.Pod {
		list, err := r.Client.CoreV1().Pods(workload.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: "app=" + name})
		r.Must(err)
		return list.Items
	}
	r.Must(r.Create(ctx, workload))
	var homeless bool
	r.Await(name+" to be placed", func() bool {
		homeless = slices.ContainsFunc(pods(), func(pod corev1.Pod) bool { return kube.Unschedulable(&pod) != "" })
		return homeless || r.ReadyPods(name) == int(replicas)
	})
	if homeless {
		r.Must(remove(ctx, name, metav1.DeleteOptions{}))
		r.Await(name+" to go", func() bool { return len(pods()) == 0 })
		return ""
	}
	if budgeted {
		r.Run(sandbox.BudgetMaxUnavailable(name, "1"))
	}
	var hosts []string
	for _, pod := range pods() {
		hosts = append(hosts, pod.Spec.NodeName)
	}
	return fmt.Sprintf("%s: %T on %v, %d CPUs, rule: %s, budget: %t\n", name, workload, hosts, cpus, rule, budgeted)
}
