package main

func indexRows() []group { return nil }
