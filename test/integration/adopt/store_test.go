//go:build integration

package adopt

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"slices"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/provider/aws/adopt"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/kubeup"
)

func (f *fixture) read(parts ...string) []byte {
	data, err := os.ReadFile(f.path(parts...))
	require.NoError(f.t, err)
	return data
}

func (f *fixture) record() (record adopt.Record) {
	require.NoError(f.t, json.Unmarshal(f.read(f.as, "adoption.json"), &record))
	return record
}

func (f *fixture) rivalRecord() []byte {
	data, err := json.Marshal(adopt.Record{Format: 1, Name: f.as, From: "rival", Masters: []adopt.Master{{ID: "i-1"}}})
	require.NoError(f.t, err)
	return data
}

// during does something once, after the step has found no record and before it writes one.
func (f *fixture) during(act func()) {
	f.handle = func(call *kubeup.Call) error {
		if call.Operation == "DescribeVpcs" {
			f.handle = send
			act()
		}
		return call.Send()
	}
}

func neverReplacesARecord(t *testing.T, f *fixture) {
	put := func(data []byte) {
		require.NoError(t, os.MkdirAll(f.path(f.as), 0o750))
		require.NoError(t, os.WriteFile(f.path(f.as, "adoption.json"), data, 0o600))
	}
	f.during(func() { put(f.rivalRecord()) })
	f.requireStepFails(adopt.StepRecord, "came from the cluster rival")
	require.Equal(t, f.rivalRecord(), f.read(f.as, "adoption.json"))
	require.NoDirExists(t, f.path(f.as, "pki"))
	_, err := f.adopter().Plan(t.Context(), f.as, version)
	require.Equal(t, upgrade.BadRequest, upgrade.CauseOf(err))

	put([]byte(`{"format": 2}`))
	f.requireStepFails(adopt.StepRecord, "has format 2")
	put([]byte(`{"format": 1, "na`))
	f.requireStepFails(adopt.StepScaleGroups, "is not the record of an adoption")
}

func usesS3(t *testing.T, f *fixture) {
	bucket := sdk.String("state")
	put := func(key string, data []byte) {
		_, err := f.clients.S3.PutObject(t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: sdk.String("clusters/" + key), Body: bytes.NewReader(data)})
		require.NoError(t, err)
	}
	get := func(key string) []byte {
		object, err := f.clients.S3.GetObject(t.Context(), &s3.GetObjectInput{Bucket: bucket, Key: sdk.String("clusters/" + key)})
		require.NoError(t, err)
		defer object.Body.Close()
		data, err := io.ReadAll(object.Body)
		require.NoError(t, err)
		return data
	}
	f.store = "s3://state/clusters/"
	f.requireStepFails(adopt.StepRecord, "NoSuchBucket")
	_, err := f.clients.S3.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: bucket})
	require.NoError(t, err)

	plan := f.plan()
	require.Equal(t, "s3://state/clusters/"+f.as+"/adoption.json", plan.Record)
	require.Len(t, plan.Findings, 1)
	require.Equal(t, adopt.CheckCertificates, plan.Findings[0].Check)
	require.False(t, plan.Findings[0].Blocks())

	f.during(func() { put(f.as+"/adoption.json", f.rivalRecord()) })
	_, err = f.step(adopt.StepRecord)
	require.ErrorContains(t, err, "came from the cluster rival")
	require.Equal(t, f.rivalRecord(), get(f.as+"/adoption.json"))

	f.as = "free.example.com"
	certificate, key := f.NewCA()
	put(f.Name+"/"+kubeup.CertificatePath, slices.Concat(key, certificate))
	require.NoError(t, f.run())
	f.requireAdopted()
	require.Equal(t, certificate, get(f.as+"/"+kubeup.CertificatePath), "the key stays behind")
	require.True(t, f.plan().Resuming)
}
