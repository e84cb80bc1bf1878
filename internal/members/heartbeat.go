package members

// SealHeartbeat returns a payload for every agent on a link, once under each key.
func (k *Keyring) SealHeartbeat(payload []byte) [][]byte {
	var datagrams [][]byte
	for _, key := range k.ciphers() {
		datagrams = append(datagrams, seal(key, message{kind: heartbeatKind, payload: payload}, ""))
	}
	return datagrams
}

// OpenHeartbeat fails for all but a heartbeat under one of the keys, such as that of another cluster on the link.
func (k *Keyring) OpenHeartbeat(datagram []byte) (payload []byte, ok bool) {
	for _, key := range k.ciphers() {
		m, opened := open(key, datagram, "")
		if opened && m.kind == heartbeatKind {
			return m.payload, true
		}
	}
	return nil, false
}
