package mesh

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A coreClaim tells which ranks compete for processor time: those with an equal field.
type coreClaim struct {
	Affinity uint32 `msgpack:"affinity"` // the machine, and the cores that the rank may run on
	Quota    uint32 `msgpack:"quota"`    // the machine, and the control group that limits the rank's time
}

func claimCores(machine string) coreClaim {
	return coreClaim{Affinity: uint32(hash(machine + affinity())), Quota: uint32(hash(machine + findQuota("/").group))}
}

// A coreShare is what a rank gets of the processor time that it competes for.
type coreShare struct {
	threads  int  // that it may keep busy
	crowded  bool // ranks outnumber cores
	rationed bool // a quota, rather than the cores, leaves it less than one
}

// shareOf divides cores and a quota among their users. GOMAXPROCS follows the quota
// too, but as if this process had it to itself.
func shareOf(cards []card, mine coreClaim, cores int, q quota) coreShare {
	var onCores, onQuota float64
	for _, c := range cards {
		if c.Affinity == mine.Affinity {
			onCores++
		}
		if c.Quota == mine.Quota {
			onQuota++
		}
	}
	each := float64(cores) / onCores
	share := coreShare{crowded: each < 1}
	if allowed := q.cores / onQuota; allowed > 0 && allowed < each {
		each, share.rationed = allowed, allowed < 1
	}
	share.threads = max(int(each), 1)
	return share
}

// A quota is a control group's limit on processor time. The zero value is no limit.
type quota struct {
	cores float64
	group string // the same from inside any container
}

// findQuota returns the tightest quota of this process's control group and those above it.
// A container may see its own group at the top, which the walk reaches all the same.
func findQuota(root string) (tightest quota) {
	for line := range strings.Lines(contents(root, "proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		if controllers != "" && !strings.Contains(","+controllers+",", ",cpu,") {
			continue
		}
		for group = filepath.Join("/", group); ; group = filepath.Dir(group) {
			q := quotaOf(filepath.Join(root, "sys/fs/cgroup", controllers, group))
			if q.cores > 0 && (tightest.cores == 0 || q.cores <= tightest.cores) {
				tightest = q
			}
			if group == "/" {
				break
			}
		}
	}
	return tightest
}

// quotaOf reads the folder of a group of either version.
func quotaOf(folder string) quota {
	text := contents(folder, "cpu.max") + contents(folder, "cpu.cfs_quota_us") + contents(folder, "cpu.cfs_period_us")
	var allowed, period float64
	if _, err := fmt.Sscan(text, &allowed, &period); err != nil || allowed <= 0 || period <= 0 { // "max" or -1 is none
		return quota{}
	}
	var info syscall.Stat_t
	if syscall.Stat(folder, &info) != nil {
		return quota{}
	}
	return quota{cores: allowed / period, group: fmt.Sprint(info.Dev, info.Ino)}
}

// contents returns a file's text, or nothing.
func contents(folder, name string) string {
	text, _ := os.ReadFile(filepath.Join(folder, name))
	return string(text)
}
