package main

import (
	"context"

	"github.com/rankfold/rankfold/collective"
)

// findPlaces sets smaller[k] to the number of keys below k, and places[i] to that number for keys[i].
// The report calls it the key's rank.
func findPlaces(ctx context.Context, places, smaller, keys array) error {
	if err := collective.CountByIndex(ctx, smaller, keys.Local()); err != nil {
		return err
	}
	if err := collective.PrefixReduce(ctx, smaller, smaller, collective.Sum, collective.Exclusive()); err != nil {
		return err
	}
	if err := smaller.GetIndexed(ctx, places.Local(), keys.Local()); err != nil {
		return err
	}
	return keys.Team().Barrier(ctx) // now any rank may read the places
}

// arrange returns the keys in order, and uses up smaller. Equal keys have had one place so far.
// They meet on the rank that holds their element of smaller, which deals out the places from there on.
func arrange(ctx context.Context, keys, smaller array) (sorted array, err error) {
	owners := make([]int, keys.LocalLen())
	for i, key := range keys.Local() {
		owners[i] = smaller.Owner(key)
	}
	arrived, _, err := collective.Route(ctx, keys.Team(), nil, keys.Local(), owners)
	if err != nil {
		return nil, err
	}
	places, next := make([]int, len(arrived)), smaller.Local()
	for i, key := range arrived {
		_, local := smaller.Locate(key)
		places[i] = next[local]
		next[local]++
	}
	if sorted, err = collective.NewLike(ctx, keys); err != nil {
		return nil, err
	}
	if err := sorted.PutIndexed(ctx, arrived, places); err != nil {
		return nil, err
	}
	return sorted, keys.Team().Barrier(ctx)
}
