// Package projecttest tests the repository as a whole: that its public API only grows, that
// its imports point one way, and that its manual's links lead somewhere.
package projecttest
