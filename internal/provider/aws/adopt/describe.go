package adopt

import (
	"fmt"
	"strings"

	"github.com/refit-project/refit/internal/provider/aws/tags"
	"github.com/refit-project/refit/internal/upgrade"
)

// describe lists the steps that have anything to work on.
func describe(record *Record, plan upgrade.AdoptionPlan, certificates int) []upgrade.AdoptionStep {
	if len(record.Masters) == 0 {
		return nil
	}
	var steps []upgrade.AdoptionStep
	add := func(name, format string, args ...any) {
		steps = append(steps, upgrade.AdoptionStep{Name: name, Description: fmt.Sprintf(format, args...)})
	}
	verb, copying := "write", ""
	if plan.Resuming {
		verb = "keep"
	}
	if certificates > 0 {
		copying = " and copy " + upgrade.Count(certificates, "CA certificate file")
	}
	add(StepRecord, "%s the record %s%s", verb, plan.Record, copying)
	if len(record.Groups) > 0 {
		add(StepScaleGroups, "%sscale %s to zero: the cluster's workers are terminated", describeRelease(record), named("group", record.ids(tags.Group)))
	}
	add(StepStopMasters, "stop %s: the cluster is stopped, and refit does not start it again", named("master", record.masterIDs()))
	if volumes := record.masterVolumes(); len(volumes) > 0 {
		add(StepDetachVolumes, "detach %s from the masters", named("volume", volumes))
	}
	var counts, renames []string
	for _, kind := range tags.Kinds() {
		if n := len(record.ids(kind)); n > 0 {
			counts = append(counts, upgrade.Count(n, noun(kind)))
		}
	}
	add(StepMoveTags, "move the cluster tag from %s to %s on %s", record.From, record.Name, strings.Join(counts, ", "))
	for _, volume := range record.EtcdVolumes {
		renames = append(renames, volume.ID+" to "+volume.Name)
	}
	if len(renames) > 0 {
		add(StepRenameVolumes, "rename %s", named("volume", renames))
	}
	return steps
}

func describeRelease(record *Record) string {
	var members []string
	for _, master := range record.Masters {
		if master.Group != "" {
			members = append(members, master.ID)
		}
	}
	if len(members) == 0 {
		return ""
	}
	return "take " + named("master", members) + " out of Auto Scaling, then "
}

// named writes "the master i-1" or "the masters i-1, i-2".
func named(noun string, names []string) string {
	if len(names) > 1 {
		noun += "s"
	}
	return "the " + noun + " " + upgrade.List(names)
}

func noun(kind tags.Kind) string {
	switch kind {
	case tags.VPC:
		return "VPC"
	case tags.DHCPOptions:
		return "DHCP option set"
	}
	return strings.ReplaceAll(string(kind), "-", " ")
}
