//go:build !amd64 || purego

package cpu

func instructionSets() []instructionSet { return []instructionSet{plainGo} }
