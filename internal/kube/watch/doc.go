// Package watch reads the API server. It parses each object once, as it
// arrives, keeps only the result, and hands a loop what has changed.
package watch
