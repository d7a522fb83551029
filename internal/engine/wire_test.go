package engine_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rankfold/rankfold/collective"
	"github.com/rankfold/rankfold/internal/arith/op"
	"github.com/rankfold/rankfold/internal/engine/exchange"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/view"
)

const wirePage = "../../spec/wire-calls.md"

func readWirePage(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile(wirePage)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// Rules: WIRE-31.
func TestTheCodeTablesAreThoseOfTheCode(t *testing.T) {
	page := readWirePage(t)
	for field, nameOf := range map[string]func(code uint8) string{
		"kind":     func(code uint8) string { return signature.Kind(code).String() },
		"type":     func(code uint8) string { return op.Type(code).String() },
		"operator": func(code uint8) string { return op.Kind(code).String() },
	} {
		var codes []string
		for code := uint8(0); !strings.Contains(nameOf(code), " "); code++ { // an unknown code has a name of several words
			codes = append(codes, fmt.Sprintf("%d `%s`", code, nameOf(code)))
		}
		if row := fmt.Sprintf("| %s | %s |", field, strings.Join(codes, ", ")); !strings.Contains(page, row) {
			t.Errorf("the page lacks the row %s", row)
		}
	}
	for _, want := range []string{
		fmt.Sprintf("%d `Exclusive`, %d `InMySync`, %d `OutMySync`", signature.Exclusive, signature.InMySync, signature.OutMySync),
		fmt.Sprintf("these %d bytes", view.SizeOf[signature.Signature]()),
		fmt.Sprintf("records of %d bytes", view.SizeOf[signature.Claim]()),
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page does not say %q", want)
		}
	}
	for name, flag := range map[string]exchange.Flags{
		"mismatch": exchange.Mismatch, "deferred": exchange.Deferred, "on host": exchange.OnHost, "wrote": exchange.Wrote, "lent": exchange.Lent,
		"uneven": exchange.Uneven, "failed": exchange.Failed, "traced": exchange.Traced, "in place": exchange.InPlace,
	} {
		if row := fmt.Sprintf("| %d | %s |", flag, name); !strings.Contains(page, row) {
			t.Errorf("the page lacks the row %s", row)
		}
	}
}

func transcribedProgram(ctx context.Context, team *collective.Team) error {
	errBarrier := team.Barrier(ctx)
	_, errValue := collective.AllReduceValue(ctx, team, float64(team.Rank()+1), collective.Sum)
	a, err := collective.NewArray[float32](ctx, team, 7)
	if err := errors.Join(errBarrier, errValue, err); err != nil {
		return err
	}
	errFill := a.Fill(func(i int) float32 { return float32(i + 1) })
	_, errSum := collective.AllReduce(ctx, a, collective.Sum)
	return errors.Join(errFill, errSum, collective.PrefixReduce(ctx, a, a, collective.Sum))
}

// The signatures are written here as the page describes them. A frame that has another digest is
// listed under no call, and so fails the test.
//
// Rules: WIRE-14, WIRE-30, WIRE-31.
func TestTheTranscriptIsWhatTheRanksSend(t *testing.T) {
	type sent struct {
		to    int
		frame []byte
	}
	var frames [3][]sent
	succeedOn(t, "abc", transcribedProgram, func(rank int, network *placed) {
		network.tap(func(peer int, frame []byte) { frames[rank] = append(frames[rank], sent{peer, bytes.Clone(frame)}) })
	})

	array := signature.View{Array: signature.NewID(3, 3, 0)}
	var transcript strings.Builder
	fmt.Fprintf(&transcript, "the array's id is %#x\n", array.Array)
	for i, sig := range []signature.Signature{
		{Kind: signature.Barrier},
		{Kind: signature.AllReduceValue, Type: op.Float64, Op: op.Sum, ElemSize: 8, Count: 1},
		{Kind: signature.NewArray, Type: op.Float32, ElemSize: 4, Count: 7, Root: -1},
		{Kind: signature.AllReduce, Type: op.Float32, Op: op.Sum, ElemSize: 4, Count: 7, Src: array, Dst: array},
		{Kind: signature.PrefixReduce, Type: op.Float32, Op: op.Sum, ElemSize: 4, Count: 7, Src: array, Dst: array},
		{Kind: signature.Close},
	} {
		sig.Call = uint64(i + 1)
		fmt.Fprintf(&transcript, "\n%v, digest %#016x\n", &sig, sig.Digest())
		for line := range slices.Chunk(view.Of(&sig), 24) {
			fmt.Fprintf(&transcript, "  %x %x %x\n", line[:8], line[8:16], line[16:])
		}
		for rank := range frames {
			for len(frames[rank]) > 0 && binary.LittleEndian.Uint64(frames[rank][0].frame) == sig.Digest() {
				to, f := frames[rank][0].to, frames[rank][0].frame
				line := fmt.Sprintf("%d to %d: %x %x %x %x %x %x", rank, to, f[:8], f[8:10], f[10:16], f[16:24], f[24:32], f[32:])
				fmt.Fprintln(&transcript, strings.TrimSpace(line))
				frames[rank] = frames[rank][1:]
			}
		}
	}
	if left := slices.Concat(frames[:]...); len(left) > 0 {
		t.Errorf("these frames belong to no call: %x", left)
	}
	if !strings.Contains(readWirePage(t), "```transcript\n"+transcript.String()+"```") {
		t.Errorf("%s has another transcript than:\n%s", wirePage, &transcript)
	}
}
