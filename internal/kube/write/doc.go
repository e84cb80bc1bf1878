// Package write makes every change that Fairlead asks of the API server: Events, statuses, Leases
// and the summary of the Nodes.
package write
