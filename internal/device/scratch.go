package device

// CopyNow copies, and returns once dst is written.
func CopyNow(dev Device, dst, src Span) error {
	if err := dev.Copy(dst, src); err != nil {
		return err
	}
	return dev.Wait()
}

// A Scratch is host memory that is kept from call to call, and has one use at a time. The zero
// value is ready.
type Scratch struct{ memory []byte }

// Sized returns n bytes, aligned for any element, with whatever was there before.
func (s *Scratch) Sized(n int) []byte {
	if cap(s.memory) < n {
		s.memory = make([]byte, max(n, 64))
	}
	return s.memory[:n]
}

// Read returns the bytes of src: its own if it is on the host, or else a copy in s.
func (s *Scratch) Read(dev Device, src Span) ([]byte, error) {
	if src.OnHost() {
		return src.Bytes(), nil
	}
	staged := s.Sized(src.Size())
	return staged, CopyNow(dev, HostSpan(staged), src)
}

// Write lets fill write dst: in place if it is on the host, or else by way of s.
func (s *Scratch) Write(dev Device, dst Span, fill func([]byte)) error {
	if dst.OnHost() {
		fill(dst.Bytes())
		return nil
	}
	staged := s.Sized(dst.Size())
	fill(staged)
	return CopyNow(dev, dst, HostSpan(staged))
}
