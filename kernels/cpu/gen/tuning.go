package main

// How far ahead the loops prefetch, in bytes. Package cpu's table has the measurements.
const (
	foldAhead  = 2048
	mergeAhead = 1024
	tileAhead  = 8192
)
