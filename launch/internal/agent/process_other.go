//go:build !linux

package agent

import "syscall"

// Without Linux's adoption of orphans, a rank's descendants are known by their process group.

func becomeSubreaper() {}

func rankAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func descendants(groups []int) []int {
	targets := make([]int, len(groups))
	for i, group := range groups {
		targets[i] = -group
	}
	return targets
}

func killStragglers(groups []int) {
	for _, target := range descendants(groups) {
		_ = syscall.Kill(target, syscall.SIGKILL)
	}
}
