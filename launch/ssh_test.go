package launch

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// overSSH returns a Config for two hosts, a and b, that are both a real sshd on loopback.
// Their login prints chatter on standard output first.
func overSSH(t *testing.T, chatter string) Config {
	const sshd = "/usr/sbin/sshd"
	if _, err := os.Stat(sshd); err != nil {
		t.Skip("sshd is not installed")
	}
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // Debian's sshd wants it, and leaves it to the init system
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	key := filepath.Join(dir, "key") // the host's and the user's
	if out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	public, err := os.ReadFile(key + ".pub")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"known_hosts": "test " + string(public),
		"sshd_config": fmt.Sprintf("HostKey %s\nAuthorizedKeysFile %[1]s.pub\nStrictModes no\nSetEnv HOME=%s\n"+
			"ForceCommand printf '%s'; eval \"$SSH_ORIGINAL_COMMAND\"\n", key, dir, chatter),
		"ssh_config": fmt.Sprintf("HostName 127.0.0.1\nPort %d\nIdentityFile %s\nIdentityAgent none\nHostKeyAlias test\n"+
			"UserKnownHostsFile %s/known_hosts\nKexAlgorithms curve25519-sha256\n", listener.Addr().(*net.TCPAddr).Port, key, dir),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// Serving as inetd does leaves no race for the port.
	var sessions sync.WaitGroup
	sessions.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			sessions.Go(func() {
				socket, _ := conn.(*net.TCPConn).File()
				cmd := exec.CommandContext(t.Context(), sshd, "-i", "-q", "-f", filepath.Join(dir, "sshd_config"))
				cmd.Stdin, cmd.Stdout = socket, socket
				_, _, _ = cmd.Run(), socket.Close(), conn.Close() // the client reports what went wrong
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		sessions.Wait()
	})
	return Config{Hosts: []string{"a", "b"}, SSH: slices.Concat(defaultSSH, []string{"-F", filepath.Join(dir, "ssh_config")})}
}

func TestSSH(t *testing.T) {
	t.Parallel()
	config := overSSH(t, "")
	for name, test := range map[string]func(*testing.T, Config){
		"nothing is left": testNothingIsLeft, "signals": testSignalsAreForwarded,
		"lines": testLinesStayWhole, "input": testInputReachesRank0,
		"arguments": testArgumentsAreUnchanged, "secrets": testSecretsAreHidden, "failures": testRemoteFailures,
		"replacement": testReplacement, "lost host": testLostHostIsOutlived,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, config)
		})
	}
}

func TestSSHRanksMeetDespiteChatter(t *testing.T) {
	t.Parallel()
	config := overSSH(t, `Welcome\nfriend`)
	config.Ranks, config.Command = 3, rank("greet")
	stdout, stderr, err := run(t, config)
	if err != nil || strings.Count(stderr, "friend") != 2 {
		t.Fatal(err, stderr)
	}
	expectLines(t, stdout, "0/3", "1/3", "2/3")
}

func testArgumentsAreUnchanged(t *testing.T, config Config) {
	args := []string{"", "two  words", `'single' "double" \`, "$HOME `id` * ; #", "line\nbreak", "-n", "\xff é"}
	config.Ranks, config.Env = 1, []string{"VALUE=" + args[2]}
	config.Command = shell(`printf '<%s>' "$@" "$VALUE" "$PWD"`, args...)
	dir, _ := os.Getwd()
	dir, _ = filepath.EvalSymlinks(dir)
	want := "<" + strings.Join(append(args, args[2], dir), "><") + ">"
	if stdout, stderr, err := run(t, config); err != nil || stdout != want {
		t.Errorf("got %q, %q and %v; want %q", stdout, stderr, err, want)
	}
}

func testSecretsAreHidden(t *testing.T, config Config) {
	config.Ranks = 1
	address := serverOf(t, config)
	commands, err := exec.Command("ps", "-A", "-ww", "-o", "args").Output()
	if err != nil || !strings.Contains(string(commands), "--rankfold-agent") {
		t.Fatalf("ps shows no agent: %v", err)
	}
	if strings.Contains(string(commands), address.Token) {
		t.Error("a command line shows the token")
	}
	if !strings.HasPrefix(address.String(), "tls://127.0.0.1:") {
		t.Errorf("the server is at %v", address)
	}
	address.Token = ""
	expectRefused(t, address, "Authorization Violation")
}

func testRemoteFailures(t *testing.T, config Config) {
	config.Command = shell(`[ $RANKFOLD_RANK = 0 ] || kill -KILL $$`)
	if _, _, err := run(t, config); status(err) != 137 || err.Error() != "rank 1 on b was killed by SIGKILL" {
		t.Errorf("got %v", err)
	}
	config.Hosts, config.Command = []string{"a", "no-such-user@b"}, shell("echo started")
	config.SSH = append(slices.Clone(config.SSH), "-o", "PreferredAuthentications=publickey")
	stdout, stderr, err := run(t, config)
	if status(err) != 1 || !strings.Contains(err.Error(), "no-such-user@b") || !strings.Contains(stderr, "Permission denied") || stdout != "" {
		t.Errorf("got %v, %q and %q", err, stdout, stderr)
	}
}
