package shm

import (
	"os"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/internal/lane"
)

func sharedMappings(t *testing.T) int {
	t.Helper()
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Count(string(maps), "memfd:rankfold")
}

// A first Get can open its lane while another goroutine aborts the job.
func TestALaneThatIsOpenedTooLateMapsNothing(t *testing.T) {
	for name, end := range map[string]func(*Transport){
		"after Drop":  func(a *Transport) { a.Drop(7) },
		"after Close": func(a *Transport) { a.Close(t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			a, _, _ := pair(t)
			end(a)
			before := sharedMappings(t)
			if _, err := a.Open(1, 7, lane.NewBell()); err != nil {
				t.Fatal(err)
			}
			if leaked := sharedMappings(t) - before; leaked != 0 {
				t.Errorf("%d more mappings", leaked)
			}
		})
	}
}
