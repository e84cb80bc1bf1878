// Package write makes every change that Fairlead asks of the API server: Events, statuses and Leases.
package write
