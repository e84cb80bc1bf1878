// Package handover passes a node from one agent to the next, so that an upgrade leaves no gap.
//
// A process that finds the lock taken stands by: it syncs and plans, and only then asks the agent in charge, over a
// Unix socket, for these in turn:
//
//  1. The lock. The old agent stops writing the kernel, and the new one makes its first pass.
//  2. The BGP and BFD sessions, once the new agent serves all that the old one did.
//  3. The listening sockets, once it is ready. This ends the handover.
//
// Until then the old agent answers every probe, and if the connection closes it takes the lock back and goes on.
// So there is one rule for both: a process closes the connection only after it has stopped writing.
//
// One agent may forward nothing, and leave that to another proxy. An agent that is to replace that proxy stands by
// until it has stopped. Having the lock asked for is then what tells the old agent to keep its routes.
//
// The old process then waits in reserve until it is told to end. It takes charge again if the lock falls free,
// or if the agent in charge is about to exit and invites it.
package handover
