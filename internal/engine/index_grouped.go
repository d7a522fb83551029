package engine

func (b *byIndex) grouped() { b.check(unsupported("grouping is not built yet")) }
