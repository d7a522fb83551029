package kernels

// Converter is the kernel that takes ConvertArgs, in the file ConvertFile.
const ConvertFile, Converter = "convert", "convert_floats"

// ConvertArgs asks for a device.Conversion of Len elements. To and From are values of op.Type.
type ConvertArgs struct {
	Dst, Src, Len uint64
	Count         float64
	To, From      uint32
}
