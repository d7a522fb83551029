package engine

// tallied reports false, on all ranks, if the call is not one to tally. It has then changed nothing.
func (b *byIndex) tallied() bool { return false }
