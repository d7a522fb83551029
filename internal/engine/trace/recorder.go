package trace

import (
	"time"

	"github.com/rankfold/rankfold/internal/device"
	"github.com/rankfold/rankfold/internal/engine/signature"
	"github.com/rankfold/rankfold/internal/memory/layout"
)

// A Recorder puts together the record of one team's current call.
type Recorder struct {
	writer  *Writer
	call    Call
	arrays  []Operand // inputs that wait for DigestArrays
	results []Operand
	staged  device.Scratch
}

// An Operand is memory to digest.
type Operand struct {
	Device   device.Device
	Span     device.Span
	ElemSize int
	Scope    Scope
	Layout   *layout.Layout // of an array
	First    int            // otherwise, the global index of the first element
}

// NewRecorder returns the recorder of a team's rank, or nil if w is nil.
func NewRecorder(w *Writer, team uint64, rank, size int) *Recorder {
	if w == nil {
		return nil
	}
	return &Recorder{writer: w, call: Call{Team: team, Rank: rank, Size: size}}
}

// Waited returns where to add up the time that each call waits.
func (r *Recorder) Waited() *time.Duration { return &r.call.Waited }

// Begin records that a call has begun.
func (r *Recorder) Begin(s *signature.Signature) {
	r.call = Call{Team: r.call.Team, Rank: r.call.Rank, Size: r.call.Size, Number: s.Call, Kind: s.Kind.String(), Count: s.Count}
	if s.ElemSize > 0 {
		r.call.Type = s.TypeName()
	}
	if s.Kind.Has(signature.Folds) {
		r.call.Op = s.Op.String()
	}
	if s.Options != 0 && s.Kind.Has(signature.Folds|signature.Statistic) {
		r.call.Options = s.Options.String()
	}
	r.writer.Begin(&r.call)
}

// Input digests the call's input now.
func (r *Recorder) Input(o Operand) { r.call.Input = r.digest(&o) }

// Extend adds a slice to the digest of an input that comes in pieces, before its call.
func (r *Recorder) Extend(d *Digest, o Operand) {
	piece := r.digest(&o)
	*d = Digest{Scope: piece.Scope, Sum: d.Sum + piece.Sum, Length: d.Length + piece.Length, Unordered: d.Unordered + piece.Unordered}
}

// InputDigest is Input for what Extend has digested.
func (r *Recorder) InputDigest(d Digest) { r.call.Input = d }

// AddInput adds this rank's share of a digest to that of the call's input.
func (r *Recorder) AddInput(sum uint64) {
	r.call.Input = Digest{Scope: Shared, Sum: 3*r.call.Input.Sum + sum}
}

// InputArray notes an input that puts may still be changing.
func (r *Recorder) InputArray(o Operand) { r.arrays = append(r.arrays, o) }

// DigestArrays digests what InputArray has noted, once all puts have landed.
func (r *Recorder) DigestArrays() { r.chain(&r.call.Input, r.arrays) }

// Result notes where the call's result will be, in place of any that was noted before.
func (r *Recorder) Result(parts ...Operand) { r.results = append(r.results[:0], parts...) }

// DigestResult digests what Result has noted.
func (r *Recorder) DigestResult() { r.chain(&r.call.Result, r.results) }

// End records how the call has ended.
func (r *Recorder) End(err error) {
	r.writer.End(&r.call, err)
	clear(r.arrays)
	clear(r.results)
	r.arrays, r.results = r.arrays[:0], r.results[:0]
}

// chain adds operands to a digest.
func (r *Recorder) chain(to *Digest, operands []Operand) {
	for i := range operands {
		digest := r.digest(&operands[i])
		digest.Sum += 3 * to.Sum // still a sum over ranks, and the order of the operands counts
		*to = digest
	}
}

// digest leaves a failed copy for the call itself to report, as it meets the same device.
func (r *Recorder) digest(o *Operand) Digest {
	const pieceBytes = 1 << 20
	digest, size := Digest{Scope: o.Scope}, o.ElemSize
	count, step := o.Span.Size()/size, max(pieceBytes/size, 1)
	for at := 0; at < count; at += step {
		n := min(step, count-at)
		data, err := r.staged.Read(o.Device, o.Span.Slice(at*size, (at+n)*size))
		if err != nil {
			break
		}
		if o.Layout == nil {
			digest.Add(o.First+at, data, size)
			digest.addUnordered(data, size)
			continue
		}
		for index, run := range o.Layout.Runs(r.call.Rank, at, n) {
			digest.Add(index, data[:run*size], size)
			data = data[run*size:]
		}
	}
	return digest
}
