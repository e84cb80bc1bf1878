// Package ipam decides which Service has which load balancer address. It does no I/O.
//
// The Services' status is the only record. Every write names the version of
// the Service that it was decided on, so it lands on that version or not at
// all. An address is therefore reserved from the decision until a later version
// is seen, and nothing need be known of how the write ended.
package ipam
