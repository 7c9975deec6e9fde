package clusterapi

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEachVacancyGetsANewMachineOfItsOwn(t *testing.T) {
	opened := time.Unix(1000, 0)
	born := func(name string, seconds int64, marks map[string]string) *machine {
		created := metav1.Unix(opened.Unix()+seconds, 0)
		return &machine{object: object{Metadata: metav1.ObjectMeta{Name: name, CreationTimestamp: created, Annotations: marks}}}
	}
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
