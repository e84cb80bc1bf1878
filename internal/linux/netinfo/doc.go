// Package netinfo reads the host's addresses, gateways, neighbours and routes, and follows them as one value.
// It changes nothing in the kernel, and sends nothing on any link.
package netinfo
