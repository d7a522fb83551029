package main

func segmentRows() []group { return nil }
