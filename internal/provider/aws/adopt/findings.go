package adopt

import (
	"slices"

	"github.com/refit-project/refit/internal/provider/aws/tags"
	"github.com/refit-project/refit/internal/upgrade"
)

// The checks of an adoption, besides upgrade.CheckOwnership, upgrade.CheckGroups and tags.CheckTagLimit.
const (
	CheckNameTaken      upgrade.Check = "name-taken"
	CheckMasters        upgrade.Check = "masters"
	CheckSecurityGroups upgrade.Check = "security-groups"
	CheckEtcdVolume     upgrade.Check = "etcd-volume"
	CheckCertificates   upgrade.Check = "certificates"
	CheckRecord         upgrade.Check = "record"
)

// refusal is the first finding that blocks, as a failure.
func refusal(findings []upgrade.Finding) error {
	i := slices.IndexFunc(findings, upgrade.Finding.Blocks)
	if i < 0 {
		return nil
	}
	message := findings[i].Message
	if objects := findings[i].Objects; len(objects) > 0 {
		message += ": " + upgrade.List(objects)
	}
	return upgrade.Failf(upgrade.UpdateFailed, "%s. %s", message, findings[i].Advice)
}

// ownedByOthers blocks on resources that the adoption would have to touch and must not.
func (r *Record) ownedByOthers(resources []*tags.Resource) []upgrade.Finding {
	return tags.About(resources, upgrade.CheckOwnership.Block(
		tags.OwnedByOthers(resources, r.From)+" that the adoption would have to change",
		"remove the tag of the cluster that does not own them"))
}
