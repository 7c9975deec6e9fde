package main

import (
	"errors"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/provider/openshift"
)

func wireOpenShift(_ *activities.Cluster, _ openshift.Config) error {
	return errors.New("not available")
}
