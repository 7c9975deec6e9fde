package clusterapi

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var opened = time.Unix(1000, 0)

func born(name string, seconds int64, marks map[string]string) *machine {
	created := metav1.Unix(opened.Unix()+seconds, 0)
	return &machine{object: object{Metadata: metav1.ObjectMeta{Name: name, CreationTimestamp: created, Annotations: marks}}}
}

func TestASpareIsNeitherASuccessorNorMissing(t *testing.T) {
	spare, next := born("spare", 1, map[string]string{markSpare: "prompt"}), born("next", 2, nil)
	d := &deployment{replicas: 3, machines: []*machine{spare, next}, vacancies: []*vacancy{
		{ID: "late", After: opened, Surge: true, Spare: true, Size: 1},
		{ID: "prompt", After: opened, Surge: true, Spare: true, Size: 1},
		{ID: "old", After: opened},
	}}

	d.pair()

	assert.NotNil(t, d.spareOf(spare))
	assert.Empty(t, d.replaces(spare))
	assert.Equal(t, "old", d.replaces(next))
	assert.Zero(t, d.missing())

	d.replicas = 1
	assert.Nil(t, d.spareOf(spare), "once someone has taken its replica away")
}

func TestEachVacancyGetsANewMachineOfItsOwn(t *testing.T) {
	dying := born("dying", 1, map[string]string{markReplaces: "a"})
	dying.Metadata.DeletionTimestamp = &metav1.Time{}
	d := &deployment{machines: []*machine{
		born("older", -5, nil), born("known", 0, nil), born("same-second", 0, nil), dying,
		born("marked", 2, map[string]string{markReplaces: "b"}), born("another's", 3, map[string]string{markReplaces: "x"}), born("last", 4, nil),
	}}
	for _, id := range []string{"a", "b", "c", "d"} {
		d.vacancies = append(d.vacancies, &vacancy{ID: id, After: opened, Newest: []string{"known"}})
	}

	d.pair()

	successors := map[string]string{}
	for _, v := range d.vacancies {
		if v.successor != nil {
			successors[v.ID] = v.successor.name()
		}
	}
	assert.Equal(t, map[string]string{"a": "same-second", "b": "marked", "c": "last"}, successors)
}
