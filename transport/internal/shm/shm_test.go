package shm

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/rankfold/rankfold/internal/lane"
	"github.com/rankfold/rankfold/internal/lane/lanetest"
	"github.com/rankfold/rankfold/internal/memory/mapping"
	"github.com/rankfold/rankfold/transport/internal/backoff"
)

const testSession = 77

func configsOf(frame int, events []lane.Events) (configs []Config) {
	for rank, e := range events {
		configs = append(configs, Config{Rank: rank, Frame: frame, Load: backoff.Load{Crowded: rank%2 == 0}, Events: e})
	}
	return configs
}

// overSockets returns transports that reach each other as processes do.
func overSockets(t *testing.T, configs []Config) (transports []*Transport) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	instances := make([]uint64, len(configs))
	for rank := range instances {
		instances[rank] = rand.Uint64()
	}
	for rank, config := range configs {
		listener, err := Listen(instances[rank])
		if err != nil {
			t.Fatal(err)
		}
		transports = append(transports, listener.Start(config, testSession, instances))
	}
	return transports
}

func asLanes(transports []*Transport) (all []lane.Transport) {
	for _, transport := range transports {
		all = append(all, transport)
	}
	return all
}

// Rules: WIRE-10.
func TestInProcess(t *testing.T) {
	lanetest.Run(t, func(_ *testing.T, frame int, events []lane.Events) []lane.Transport {
		return asLanes(Local(configsOf(frame, events)))
	})
}

// Rules: WIRE-10.
func TestBetweenProcesses(t *testing.T) {
	lanetest.Run(t, func(t *testing.T, frame int, events []lane.Events) []lane.Transport {
		return asLanes(overSockets(t, configsOf(frame, events)))
	})
}

type losses chan int

func (losses) Incoming(int, lane.Channel) {}
func (l losses) Gone(peer int, _ string)  { l <- peer }

func pair(t *testing.T) (a, b *Transport, lost losses) {
	lost = make(losses, 8)
	transports := overSockets(t, configsOf(lane.MinFrame, []lane.Events{lost, lost}))
	for _, transport := range transports {
		t.Cleanup(func() { transport.Close(t.Context()) })
	}
	return transports[0], transports[1], lost
}

// Rules: WIRE-12.
func TestOnlyExportedMemoryCanBeImported(t *testing.T) {
	a, b, _ := pair(t)
	if err := a.Verify(t.Context(), 1, testSession); err != nil {
		t.Error(err)
	}
	if a.Verify(t.Context(), 1, testSession+1) == nil {
		t.Error("another session's memory passed")
	}
	m, err := mapping.Shared(mapping.ForArray, 100)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Unmap()
	b.Export(5, m)
	memory, release, err := a.Import(t.Context(), 1, 5)
	if err != nil {
		t.Fatal(err)
	}
	memory[99] = 1
	release()
	if memory[99] = 2; m.Bytes()[99] != 1 {
		t.Errorf("the owner sees %d, want what was written before the release", m.Bytes()[99])
	}
	b.Unexport(5)
	if _, _, err := a.Import(t.Context(), 1, 5); !errors.Is(err, errNotExported) {
		t.Errorf("after Unexport: %v", err)
	}
}

// Rules: FAIL-3.
func TestAHangUpIsReportedAndEndsAnImport(t *testing.T) {
	a, _, lost := pair(t)
	f := a.fabric.(*hostFabric)
	f.instances[1]++
	dying, err := Listen(f.instances[1])
	if err != nil {
		t.Fatal(err)
	}
	defer dying.Close()
	go func() {
		if conn, err := dying.socket.AcceptUnix(); err == nil {
			_, _ = conn.Read(make([]byte, 64))
			_ = conn.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := a.Verify(ctx, 1, testSession); !errors.Is(err, errNotExported) {
		t.Fatalf("got %v", err)
	}
	if peer := <-lost; peer != 1 {
		t.Errorf("rank %d was reported", peer)
	}
}
