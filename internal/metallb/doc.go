// Package metallb turns MetalLB's resources into Fairlead's, and says what it could not carry over.
//
// The result means what the resources do to MetalLB 0.16. One that cannot be used fails the whole conversion, since
// the rest could announce more without it: the VIPs of a missing pool would go to every peer.
//
// No password is kept or printed. So no message repeats a library's error or a BGPPeer's values,
// which a slip in the YAML can run together with the password.
package metallb
