package host

// SessionRecord lists the routers whose BGP sessions are this node's agent's, and not another speaker's.
const SessionRecord = StateDir + "/bgp-sessions"
