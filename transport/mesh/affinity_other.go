//go:build !linux

package mesh

func affinity() string { return "" }
