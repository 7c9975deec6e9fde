package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// User is the name behind Cluster.UserKubeconfig: that of the service account in deploy/kubernetes. It has no rights
// until a test binds a role to it.
const User = "system:serviceaccount:refit:refit-worker"

// Files in the cluster's directory.
const (
	certFile       = "server.crt"
	keyFile        = "server.key"
	tokenFile      = "tokens.csv"
	egressFile     = "egress.yaml"
	adminConfig    = "admin.kubeconfig"
	userConfig     = "user.kubeconfig"
	kubeconfigName = "sandbox"
)

// egressConfig sends the API server's calls to Services and pods to a socket that does not exist.
// Their addresses are made up, and a webhook behind one must fail without a packet leaving the machine.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport:
      uds:
        udsName: /dev/null/no-pod-network
`

// writeCredentials writes the files that the API server and its clients need.
func writeCredentials(dir, server string) error {
	cert, key, err := selfSigned()
	if err != nil {
		return fmt.Errorf("making a certificate: %w", err)
	}
	admin, user := rand.Text(), rand.Text()
	tokens := fmt.Appendf(nil, "%s,sandbox-admin,1,system:masters\n%s,%s,2\n", admin, user, User)
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, certFile), cert, 0o600),
		os.WriteFile(filepath.Join(dir, keyFile), key, 0o600),
		os.WriteFile(filepath.Join(dir, tokenFile), tokens, 0o600),
		os.WriteFile(filepath.Join(dir, egressFile), []byte(egressConfig), 0o600),
		clientcmd.WriteToFile(kubeconfig(server, cert, admin), filepath.Join(dir, adminConfig)),
		clientcmd.WriteToFile(kubeconfig(server, cert, user), filepath.Join(dir, userConfig)),
	)
	if err != nil {
		return fmt.Errorf("writing credentials: %w", err)
	}
	return nil
}

func kubeconfig(server string, cert []byte, token string) clientcmdapi.Config {
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{kubeconfigName: {Server: server, CertificateAuthorityData: cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{kubeconfigName: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{kubeconfigName: {Cluster: kubeconfigName, AuthInfo: kubeconfigName}},
		CurrentContext: kubeconfigName,
	}
}

func selfSigned() (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "sandbox"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	if cert, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	if key, err = x509.MarshalECPrivateKey(private); err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}), nil
}
