package main

func sortRows() []group { return nil }
