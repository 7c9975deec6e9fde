// Package cloud gives tests an AWS account: the emulator moto, on loopback.
package cloud

import (
	"fmt"
	"net"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/test/checkout"
	"github.com/refit-project/refit/test/daemon"
	"github.com/refit-project/refit/test/sandbox"
)

// Region is where everything is.
const Region = "us-east-1"

// StartMoto starts an emulator of the test's own, and returns its URL. That is for the test: refit gets an Account or a Guard.
func StartMoto(t testing.TB) string {
	t.Helper()
	program, err := sandbox.Installed("moto", "python")
	require.NoError(t, err)
	ports, err := daemon.FreePorts(t.Context(), 1)
	require.NoError(t, err)
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", ports[0])
	moto, err := daemon.Start(dir, append(Environment("http://"+address), "HOME="+dir), program, checkout.Path("test", "cloud", "serve.py"), "--host", "127.0.0.1", "--port", fmt.Sprint(ports[0]))
	require.NoError(t, err)
	t.Cleanup(moto.Kill)
	require.Eventually(t, func() bool {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && connection.Close() == nil || moto.Alive() != nil
	}, 2*time.Minute, 50*time.Millisecond)
	require.NoError(t, moto.Alive())
	return "http://" + address
}

// Environment points a program at the endpoint, with dummy keys and instance metadata off.
func Environment(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
	}
}

// Clients talk to the endpoint, and read none of the user's settings.
func Clients(endpoint string) *aws.Clients {
	return aws.New(sdk.Config{Region: Region, BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
}
