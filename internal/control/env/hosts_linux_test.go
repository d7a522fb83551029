package env

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// jobNameOn returns the name that the variables give on a host, which is a copy of this test in a namespace.
func jobNameOn(t *testing.T, host, pairs string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "ENV_TEST_HOST="+host, "ENV_TEST_PAIRS="+pairs)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWUTS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	}
	out, err := cmd.Output()
	if cmd.Process == nil || strings.Contains(string(out), syscall.EPERM.Error()) {
		t.Skipf("this user may not name a host in a namespace: %v", err)
	}
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestTorchrunJobsOnDifferentHostsHaveDifferentNames(t *testing.T) {
	if host := os.Getenv("ENV_TEST_HOST"); host != "" {
		if err := syscall.Sethostname([]byte(host)); err != nil {
			t.Fatal(err)
		}
		job, err := Read(environment(os.Getenv("ENV_TEST_PAIRS")))
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(job.Name)
		return
	}
	const oneNode = torch + "MASTER_ADDR=127.0.0.1 GROUP_WORLD_SIZE=1 LOCAL_WORLD_SIZE=5 "
	name := jobNameOn(t, "a", oneNode)
	if peer, stranger := jobNameOn(t, "a", oneNode+"RANK=0"), jobNameOn(t, "b", oneNode); peer != name || stranger == name {
		t.Errorf("a rank is in %q, its peer in %q, and a stranger in %q", name, peer, stranger)
	}
	const twoNodes = torch + "GROUP_WORLD_SIZE=2 LOCAL_WORLD_SIZE=3"
	if a, b := jobNameOn(t, "a", twoNodes), jobNameOn(t, "b", twoNodes); a != b {
		t.Errorf("the nodes of one job are in %q and %q", a, b)
	}
}

// A step that starts in the shell of srun inherits SLURM_PTY_PORT, and its task may be a script.
func TestAStepStartedInTheShellOfSrunIsAJob(t *testing.T) {
	script := exec.CommandContext(t.Context(), "cat")
	stdin, err := script.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := script.Start(); err != nil {
		t.Fatal(err)
	}
	for _, task := range []int{os.Getpid(), script.Process.Pid} {
		if job, err := Read(environment(fmt.Sprint(ptyShell, "SLURM_TASK_PID=", task))); err != nil || job.Size != 4 {
			t.Errorf("got %+v, %v", job, err)
		}
	}
	_ = stdin.Close()
	_ = script.Wait()
}
