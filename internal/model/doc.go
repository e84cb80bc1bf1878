// Package model has the plain values that Fairlead's packages hand to each other:
// what the cluster and the operator ask for, what the kernel should do, and what
// the network is told. It depends on no client, router or kernel library.
package model
