package bgp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"
)

// From RFC 4271. We do not offer the longer messages of RFC 8654.
const (
	markerSize     = 16
	headerSize     = 19
	maxMessageSize = 4096
)

var marker = bytes.Repeat([]byte{0xff}, markerSize)

// messageSizes has the least and the greatest size of each type that we know.
var messageSizes = map[uint8]struct{ least, greatest int }{
	packet.BGP_MSG_OPEN:          {29, maxMessageSize},
	packet.BGP_MSG_UPDATE:        {23, maxMessageSize},
	packet.BGP_MSG_NOTIFICATION:  {21, maxMessageSize},
	packet.BGP_MSG_KEEPALIVE:     {headerSize, headerSize},
	packet.BGP_MSG_ROUTE_REFRESH: {23, maxMessageSize},
}

// message is a whole BGP message, of a known type and of a size that the type allows.
type message []byte

func newMessage(kind uint8, body ...byte) message {
	size := binary.BigEndian.AppendUint16(nil, uint16(headerSize+len(body)))
	return slices.Concat(marker, size, []byte{kind}, body)
}

func (m message) kind() uint8  { return m[headerSize-1] }
func (m message) body() []byte { return m[headerSize:] }

// messageReader cuts a stream into messages, in one buffer of a fixed size.
type messageReader struct{ stream *bufio.Reader }

func newMessageReader(stream io.Reader) messageReader {
	return messageReader{bufio.NewReaderSize(stream, 4*maxMessageSize)}
}

// next returns a message that is valid until the next call. A bad header gives the notification that answers it.
func (r messageReader) next() (message, error) {
	header, err := r.stream.Peek(headerSize)
	if err != nil {
		return nil, err
	}
	size, err := checkHeader(header)
	if err != nil {
		return nil, err
	}
	whole, err := r.stream.Peek(size)
	if err != nil {
		return nil, err
	}
	_, err = r.stream.Discard(size)
	return whole, err
}

// unread returns what has been taken from the stream, and not returned as a message.
func (r messageReader) unread() []byte {
	buffered, _ := r.stream.Peek(r.stream.Buffered()) // it need not read
	return slices.Clone(buffered)
}

// checkHeader follows RFC 4271, section 6.1.
func checkHeader(header message) (size int, err error) {
	sizeField := header[markerSize : markerSize+2]
	size = int(binary.BigEndian.Uint16(sizeField))
	allowed, known := messageSizes[header.kind()]
	switch {
	case !bytes.Equal(header[:markerSize], marker):
		return 0, refusal(notSynchronized, nil, "what the router sends is not BGP")
	case !known:
		return 0, refusal(badMessageType, []byte{header.kind()},
			"the router sent a message of the unknown type %d", header.kind())
	case size < allowed.least || size > allowed.greatest:
		return 0, refusal(badMessageLength, sizeField,
			"the router sent a message of type %d with a length of %d", header.kind(), size)
	}
	return size, nil
}
