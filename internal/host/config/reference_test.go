package config_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/checkout"
	"github.com/refit-project/refit/test/golden"
	"github.com/refit-project/refit/test/reference"
)

const referenceHead = reference.Notice + `# Config keys

[Writing a config](../guides/config.md) explains the file. Defaults are in brackets. ` + "`key[]`" + ` is a list, and ` + "`key.NAME`" + ` a map.
A secret is ` + "`{env: NAME}` or `{file: PATH}`" + `, and a command is a list of arguments.
`

// zeroUnits writes 15m0s as a person would.
var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// keyPage lists the schema's keys, each with its doc comment.
type keyPage struct {
	strings.Builder
	// listedAt is where each shape of block was first listed, by its keys and their comments.
	listedAt map[string]string
}

func TestTheReferenceHasEveryKey(t *testing.T) {
	schema := reflectSchema(t)
	page := &keyPage{listedAt: map[string]string{}}
	page.WriteString(referenceHead)
	page.section("Top level", schema, "clusters")
	cluster := schema.Properties.Value("clusters").AdditionalProperties
	blocks := []string{"policy", "calendar", "monitoring", "hooks", "provider"}
	page.section("A cluster", cluster, blocks...)
	for _, key := range blocks[:len(blocks)-1] {
		page.section(key, cluster.Properties.Value(key))
	}
	for key, block := range cluster.Properties.Value("provider").Properties.FromOldest() {
		page.section("provider."+key, block)
	}
	golden.EqualFile(t, checkout.Path("docs", "reference", "config.md"), page.String())
}

// section lists a block, but not what is inside the keys that have sections of their own.
func (p *keyPage) section(title string, block *jsonschema.Schema, apart ...string) {
	fmt.Fprintf(p, "\n## %s\n\n", title)
	if block.Properties.Len() == 0 {
		fmt.Fprintln(p, "It has no keys: write `{}`.")
	}
	var defaults reflect.Value
	if title == "policy" { // the other blocks' defaults are in their comments
		defaults = reflect.ValueOf(upgrade.DefaultPolicy())
	}
	p.list(block, "", defaults, apart)
}

func (p *keyPage) list(block *jsonschema.Schema, indent string, defaults reflect.Value, apart []string) {
	for key, value := range block.Properties.FromOldest() {
		name, inner := key, value
		switch {
		case value.Items != nil:
			name, inner = key+"[]", value.Items
		case value.Properties == nil && value.AdditionalProperties != nil:
			name, inner = key+".NAME", value.AdditionalProperties
		}
		line, given := "- `"+name+"`", fieldOf(defaults, key)
		if given.IsValid() && inner.Properties == nil && !given.IsZero() {
			line += " (`" + zeroUnits.Replace(fmt.Sprint(given)) + "`)"
		}
		// A doc comment begins with the field's name, for which the key now stands.
		if _, rest, found := strings.Cut(strings.Join(strings.Fields(value.Description), " "), " "); found {
			line += " " + rest
		}
		shape := shapeOf(inner)
		if line == "- `"+name+"`" && slices.Contains(apart, key) {
			line = "- [`" + name + "`](#" + key + ")"
		}
		switch first := p.listedAt[shape]; {
		case shape == "", slices.Contains(apart, key):
			fmt.Fprintln(p, indent+line)
		case shape == "env file ":
			fmt.Fprintln(p, indent+line, "(a secret)")
		case first != "":
			fmt.Fprintf(p, "%s%s (keys as `%s`)\n", indent, line, first)
		default:
			p.listedAt[shape] = key
			fmt.Fprintln(p, indent+line)
			p.list(inner, indent+"  ", given, nil)
		}
	}
}

func shapeOf(block *jsonschema.Schema) (shape string) {
	for key, value := range block.Properties.FromOldest() {
		shape += key + value.Description + " "
	}
	return shape
}

// fieldOf is a struct's field by its key, if there is such a struct.
func fieldOf(block reflect.Value, key string) reflect.Value {
	if block.Kind() == reflect.Struct {
		for field, value := range block.Fields() {
			if field.Tag.Get("yaml") == key {
				return value
			}
		}
	}
	return reflect.Value{}
}
