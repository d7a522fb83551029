package mesh

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestTheTightestQuotaIsFound(t *testing.T) {
	const self, top = "proc/self/cgroup", "sys/fs/cgroup/"
	for name, test := range map[string]struct {
		files map[string]string
		want  float64
	}{
		"no control groups": {nil, 0},
		"unlimited":         {map[string]string{self: "0::/a\n", top + "a/cpu.max": "max 100000\n"}, 0},
		"a container":       {map[string]string{self: "0::/\n", top + "cpu.max": "250000 100000\n"}, 2.5},
		"a group above": {map[string]string{
			self: "0::/job/task\n", top + "job/task/cpu.max": "800000 100000\n", top + "job/cpu.max": "200000 50000\n",
		}, 4},
		"version 1, unlimited": {map[string]string{
			self: "1:cpu:/\n", top + "cpu/cpu.cfs_quota_us": "-1\n", top + "cpu/cpu.cfs_period_us": "100000\n",
		}, 0},
		"version 1, in a container": {map[string]string{
			self:                                  "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/\n",
			top + "cpu,cpuacct/cpu.cfs_quota_us":  "50000\n",
			top + "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		}, 0.5},
	} {
		files, root := fstest.MapFS{}, t.TempDir()
		for path, text := range test.files {
			files[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(root, files); err != nil {
			t.Fatal(err)
		}
		if got := findQuota(root); got.cores != test.want {
			t.Errorf("%s: got %v cores, want %v", name, got.cores, test.want)
		}
	}
}

func TestRanksDivideTheirCoresAndTheirQuota(t *testing.T) {
	// Eight ranks on one set of cores, in two containers.
	var cards []card
	for rank := range 8 {
		cards = append(cards, card{coreClaim: coreClaim{Affinity: 1, Quota: uint32(rank / 4)}})
	}
	for _, test := range []struct {
		cores int
		quota float64
		want  coreShare
	}{
		{64, 0, coreShare{threads: 8}},
		{64, 8, coreShare{threads: 2}},
		{64, 4, coreShare{threads: 1}},
		{64, 2, coreShare{threads: 1, rationed: true}},
		{8, 16, coreShare{threads: 1}},
		{4, 3, coreShare{threads: 1, crowded: true}},
		{4, 1, coreShare{threads: 1, crowded: true, rationed: true}},
	} {
		if got := shareOf(cards, cards[0].coreClaim, test.cores, quota{cores: test.quota}); got != test.want {
			t.Errorf("%d cores and a quota of %v: got %+v, want %+v", test.cores, test.quota, got, test.want)
		}
	}
}
