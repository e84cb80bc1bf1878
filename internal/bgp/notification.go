package bgp

import (
	"fmt"
	"slices"

	packet "github.com/osrg/gobgp/v3/pkg/packet/bgp"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// errorCode is the code and the subcode of a NOTIFICATION.
type errorCode struct{ code, subcode uint8 }

// From RFC 4271, RFC 4486, RFC 6608 and RFC 9384.
var (
	notSynchronized  = errorCode{packet.BGP_ERROR_MESSAGE_HEADER_ERROR, 1}
	badMessageLength = errorCode{packet.BGP_ERROR_MESSAGE_HEADER_ERROR, 2}
	badMessageType   = errorCode{packet.BGP_ERROR_MESSAGE_HEADER_ERROR, 3}

	malformedOpen        = errorCode{packet.BGP_ERROR_OPEN_MESSAGE_ERROR, 0}
	unsupportedVersion   = errorCode{packet.BGP_ERROR_OPEN_MESSAGE_ERROR, 1}
	badPeerAS            = errorCode{packet.BGP_ERROR_OPEN_MESSAGE_ERROR, 2}
	badIdentifier        = errorCode{packet.BGP_ERROR_OPEN_MESSAGE_ERROR, 3}
	unsupportedParameter = errorCode{packet.BGP_ERROR_OPEN_MESSAGE_ERROR, 4}
	unacceptableHoldTime = errorCode{packet.BGP_ERROR_OPEN_MESSAGE_ERROR, 6}

	unexpectedInOpenSent    = errorCode{packet.BGP_ERROR_FSM_ERROR, 1}
	unexpectedInOpenConfirm = errorCode{packet.BGP_ERROR_FSM_ERROR, 2}
	unexpectedInEstablished = errorCode{packet.BGP_ERROR_FSM_ERROR, 3}

	administrativeShutdown = errorCode{packet.BGP_ERROR_CEASE, 2}
	peerDeconfigured       = errorCode{packet.BGP_ERROR_CEASE, 3}
	administrativeReset    = errorCode{packet.BGP_ERROR_CEASE, 4}
	configurationChange    = errorCode{packet.BGP_ERROR_CEASE, 6}
	bfdDown                = errorCode{packet.BGP_ERROR_CEASE, 10}
)

func (c errorCode) String() string {
	return packet.NewNotificationErrorCode(c.code, c.subcode).String()
}

// hasCommunication reports whether the data is a length and a text for the other side's operator (RFC 9003).
func (c errorCode) hasCommunication() bool {
	return c == administrativeShutdown || c == administrativeReset
}

// notification is a reason to end a connection that the router is told of.
type notification struct {
	errorCode
	data []byte
	why  string
}

func (n *notification) Error() string { return n.why }

func (n *notification) message() message {
	return newMessage(packet.BGP_MSG_NOTIFICATION, append([]byte{n.code, n.subcode}, n.data...)...)
}

// refusal answers a message that is at fault.
func refusal(code errorCode, data []byte, format string, args ...any) *notification {
	return &notification{errorCode: code, data: slices.Clone(data), why: fmt.Sprintf(format, args...)}
}

// cease ends a session for a reason of our own. The router drops our routes, even under graceful restart.
func cease(code errorCode, why string) *notification {
	n := &notification{errorCode: code, why: why}
	if code.hasCommunication() {
		n.data = append([]byte{byte(len(why))}, why...)
	}
	return n
}

// routerNotification is a NOTIFICATION that the router has sent.
type routerNotification struct {
	errorCode
	communication string
}

func (n *routerNotification) Error() string {
	text := "the router sent a NOTIFICATION with " + n.String()
	if n.communication != "" {
		text += ": " + model.Quote(n.communication)
	}
	return text
}

func splitNotification(m message) (code errorCode, data []byte) {
	body := m.body()
	return errorCode{body[0], body[1]}, body[2:]
}

func parseRouterNotification(m message) *routerNotification {
	code, data := splitNotification(m)
	n := &routerNotification{errorCode: code}
	if code.hasCommunication() && len(data) > 0 && int(data[0]) < len(data) {
		n.communication = string(data[1:][:data[0]])
	}
	return n
}
