package main

// How far ahead the loops prefetch, in bytes. Package cpu's table has the measurements.
const (
	foldAhead  = 768
	mergeAhead = 768
	tileAhead  = 8192
)
