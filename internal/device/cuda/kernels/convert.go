package kernels

// The kernel that takes ConvertArgs, and its file.
const (
	Converter   = "convert_floats"
	ConvertFile = "convert"
)

// ConvertArgs asks for a device.Conversion of Len elements. To and From are values of op.Type.
type ConvertArgs struct {
	Dst, Src, Len uint64
	Count         float64
	To, From      uint32
}
