package config

import (
	"reflect"

	"github.com/refit-project/refit/internal/transport/secret"
)

// Secrets finds every secret that the config names, wherever it is, so that no new key can be forgotten.
func (c *Config) Secrets() secret.Keeper {
	return secret.Keeper{Sources: sourcesIn(reflect.ValueOf(c)), Dir: c.Dir}
}

func sourcesIn(value reflect.Value) (sources []secret.Source) {
	switch value = reflect.Indirect(value); {
	case !value.IsValid() || !value.CanInterface():
	case value.Type() == reflect.TypeFor[secret.Source]():
		if !value.IsZero() {
			sources = append(sources, value.Interface().(secret.Source))
		}
	case value.Kind() == reflect.Struct:
		for i := range value.NumField() {
			sources = append(sources, sourcesIn(value.Field(i))...)
		}
	case value.Kind() == reflect.Slice || value.Kind() == reflect.Map:
		for _, item := range value.Seq2() {
			sources = append(sources, sourcesIn(item)...)
		}
	}
	return sources
}
