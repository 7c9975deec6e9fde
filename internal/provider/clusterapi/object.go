package clusterapi

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/refit-project/refit/internal/upgrade"
)

// object is any object of the management cluster. Its fields stay as they were read, and edits go to draft.
type object struct {
	Metadata metav1.ObjectMeta
	Status   status

	api    dynamic.ResourceInterface
	draft  *unstructured.Unstructured
	edited bool
}

type decodable interface{ base() *object }

func (o *object) base() *object { return o }

func decode(api dynamic.ResourceInterface, raw *unstructured.Unstructured, into decodable) error {
	o := into.base()
	o.api, o.draft = api, raw
	text, err := raw.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return upgrade.Failf(upgrade.BadRequest, "reading %s: %s", o, err)
	}
	return nil
}

func (o *object) name() string   { return o.Metadata.Name }
func (o *object) String() string { return o.draft.GetKind() + " " + o.draft.GetName() }
func (o *object) deleting() bool { return o.Metadata.DeletionTimestamp != nil }
func (o *object) observed() bool { return o.Status.ObservedGeneration >= o.Metadata.Generation }

// path is how findings and waivers name it.
func (o *object) path() string {
	return strings.ToLower(o.draft.GetKind()) + "/" + o.Metadata.Namespace + "/" + o.name()
}

func (o *object) ownedBy(owner *object) bool {
	return metav1.IsControlledBy(&o.Metadata, &owner.Metadata)
}

func (o *object) has(annotation string) bool { return metav1.HasAnnotation(o.Metadata, annotation) }

func (o *object) annotate(key, value string) { o.fields().set(value, "metadata", "annotations", key) }

func (o *object) unannotate(keys ...string) {
	for _, key := range keys {
		o.fields().remove("metadata", "annotations", key)
	}
}

// explain adds Cluster API's own words on the first of the conditions that has any.
func (o *object) explain(waitingFor string, conditions ...string) string {
	for _, name := range conditions {
		if c := meta.FindStatusCondition(o.Status.Conditions, name); c != nil && c.Message != "" {
			return fmt.Sprintf("%s (%s)", waitingFor, strings.Join(strings.Fields(strings.ReplaceAll(c.Message, "* ", "")), " "))
		}
	}
	return waitingFor
}

// fields is a part of an object's draft.
type fields struct {
	of     *object
	values map[string]any
}

func (o *object) fields() fields { return fields{o, o.draft.Object} }

// at returns a part that the object is known to have.
func (f fields) at(path ...string) fields {
	value, _, _ := unstructured.NestedFieldNoCopy(f.values, path...)
	values, _ := value.(map[string]any)
	return fields{f.of, values}
}

// named finds an item of a list. Its values are nil if there is none.
func (f fields) named(name string, path ...string) fields {
	value, _, _ := unstructured.NestedFieldNoCopy(f.values, path...)
	items, _ := value.([]any)
	for _, item := range items {
		if values, _ := item.(map[string]any); values["name"] == name {
			return fields{f.of, values}
		}
	}
	return fields{of: f.of}
}

func (f fields) text(path ...string) string {
	text, _, _ := unstructured.NestedString(f.values, path...)
	return text
}

// set takes a string or an int64.
func (f fields) set(value any, path ...string) {
	if old, _, _ := unstructured.NestedFieldNoCopy(f.values, path...); old != value {
		_ = unstructured.SetNestedField(f.values, value, path...) // the schema has objects all along the path
		f.of.edited = true
	}
}

// remove also removes the parents that it leaves empty, which the schema would refuse.
func (f fields) remove(path ...string) {
	if _, found, _ := unstructured.NestedFieldNoCopy(f.values, path...); !found {
		return
	}
	unstructured.RemoveNestedField(f.values, path...)
	f.of.edited = true
	if parent := path[:len(path)-1]; len(parent) > 0 && len(f.at(parent...).values) == 0 {
		f.remove(parent...)
	}
}
