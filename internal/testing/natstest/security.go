package natstest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/rankfold/rankfold/internal/control/bus"
)

// TLS demands TLS and a client certificate. One self-signed certificate serves as CA and for both sides.
func TLS() Option {
	return func(t testing.TB, o *server.Options, a *bus.Address) {
		a.Cert, a.Key = Certificate(t)
		a.CA = a.Cert
		pair := must(tls.LoadX509KeyPair(a.Cert, a.Key))
		trusted := x509.NewCertPool()
		trusted.AddCert(pair.Leaf)
		o.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert}
		o.TLSTimeout, o.TLSVerify = 10, true
	}
}

// TLSWith demands TLS, with further settings as in the tls block of a configuration file.
func TLSWith(settings string) Option {
	return func(t testing.TB, o *server.Options, a *bus.Address) {
		cert, key := Certificate(t)
		a.CA = cert
		Config(fmt.Sprintf("tls { cert_file: %q, key_file: %q, timeout: 10, %s }", cert, key, settings))(t, o, a)
	}
}

// Certificate writes a new self-signed certificate for 127.0.0.1, and its key, and returns their paths.
func Certificate(t testing.TB) (cert, key string) {
	public, private, _ := ed25519.GenerateKey(nil) // the system's randomness cannot fail
	template := &x509.Certificate{
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:        true, BasicConstraintsValid: true,
	}
	certDER := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	keyDER := must(x509.MarshalPKCS8PrivateKey(private))
	return writeFile(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		writeFile(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

// Credentials demands a credentials file, signed by an account of the server's operator.
func Credentials() Option {
	return func(t testing.TB, o *server.Options, a *bus.Address) {
		operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
		accountID := must(account.PublicKey())
		accounts := new(server.MemAccResolver)
		if err := accounts.Store(accountID, must(jwt.NewAccountClaims(accountID).Encode(operator))); err != nil {
			t.Fatal(err)
		}
		o.TrustedKeys, o.AccountResolver = []string{must(operator.PublicKey())}, accounts
		token := must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account))
		a.Creds = writeFile(t, "user.creds", must(jwt.FormatUserConfig(token, must(user.Seed()))))
	}
}

func writeFile(t testing.TB, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// must is for making keys, which fails only through a mistake in this file.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
