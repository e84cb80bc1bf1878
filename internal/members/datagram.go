package members

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"

	"golang.org/x/crypto/chacha20poly1305"
)

// A datagram is a version, a kind and a nonce, and then, encrypted, an ID and the payload.
const (
	version    = 1
	headerSize = 2 + chacha20poly1305.NonceSizeX
	idSize     = 8
	overhead   = headerSize + idSize + chacha20poly1305.Overhead

	// maxDatagramSize fits the least MTU of IPv6.
	maxDatagramSize = 1232
	// MaxPayloadSize is the most that a request or a reply can carry.
	MaxPayloadSize = maxDatagramSize - overhead
)

type kind byte

const (
	requestKind kind = iota + 1
	replyKind
	heartbeatKind
)

// ID ties a reply to its request. It is random, so a reply that is recorded and sent again matches no later request.
type ID uint64

// NewID returns one that nobody can foresee.
func NewID() ID {
	var random [idSize]byte
	_, _ = rand.Read(random[:]) // it never fails
	return ID(binary.BigEndian.Uint64(random[:]))
}

// message is a datagram's content.
type message struct {
	kind    kind
	id      ID
	payload []byte
}

// associatedData makes a request good for one node alone.
func associatedData(k kind, recipient string) []byte {
	data := []byte{version, byte(k)}
	if k == requestKind {
		data = append(data, recipient...)
	}
	return data
}

func seal(key cipher.AEAD, m message, recipient string) []byte {
	datagram := make([]byte, headerSize, overhead+len(m.payload))
	datagram[0] = version
	datagram[1] = byte(m.kind)
	nonce := datagram[2:]
	_, _ = rand.Read(nonce) // it never fails
	plain := append(binary.BigEndian.AppendUint64(nil, uint64(m.id)), m.payload...)
	return key.Seal(datagram, nonce, plain, associatedData(m.kind, recipient))
}

// open fails unless the datagram was sealed with this key and, if it is a request, for this recipient.
func open(key cipher.AEAD, datagram []byte, recipient string) (message, bool) {
	if len(datagram) < overhead || datagram[0] != version {
		return message{}, false
	}
	k := kind(datagram[1])
	plain, err := key.Open(nil, datagram[2:headerSize], datagram[headerSize:], associatedData(k, recipient))
	if err != nil {
		return message{}, false
	}
	return message{kind: k, id: ID(binary.BigEndian.Uint64(plain)), payload: plain[idSize:]}, true
}
