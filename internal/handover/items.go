package handover

import (
	"net"

	"github.com/fairlead-lb/fairlead/internal/bgp"
)

func sendSessions(c *conn, sessions bgp.Handover) error {
	for _, session := range sessions.Sessions {
		if err := c.sendWith(message{Kind: bgpSessionItem, BGP: session}, session.Conn); err != nil {
			return err
		}
	}
	for _, session := range sessions.BFD.Sessions {
		if err := c.sendWith(message{Kind: bfdSessionItem, BFD: &session}, session.Sender); err != nil {
			return err
		}
	}
	for _, listener := range sessions.BFD.Listeners {
		if err := c.sendWith(message{Kind: bfdListenerItem}, listener); err != nil {
			return err
		}
	}
	return c.send(message{Kind: endOfItems})
}

// addSessionItem drops an item that it cannot use. The speaker then opens that socket anew.
func addSessionItem(sessions *bgp.Handover, i item) {
	defer i.discard()
	socket, err := net.FileConn(i.file)
	if err != nil {
		return
	}
	tcp, isTCP := socket.(*net.TCPConn)
	udp, isUDP := socket.(*net.UDPConn)
	switch {
	case i.Kind == bgpSessionItem && i.BGP != nil && isTCP:
		i.BGP.Conn = tcp
		sessions.Sessions = append(sessions.Sessions, i.BGP)
	case i.Kind == bfdSessionItem && i.BFD != nil && isUDP:
		i.BFD.Sender = udp
		sessions.BFD.Sessions = append(sessions.BFD.Sessions, *i.BFD)
	case i.Kind == bfdListenerItem && isUDP:
		sessions.BFD.Listeners = append(sessions.BFD.Listeners, udp)
	default:
		_ = socket.Close()
	}
}

func sendListeners(c *conn, listeners map[string]*net.TCPListener) error {
	for address, listener := range listeners {
		if err := c.sendWith(message{Kind: listenerItem, Address: address}, listener); err != nil {
			return err
		}
	}
	return c.send(message{Kind: endOfItems})
}

// addListenerItem drops an item that it cannot use. The port is then bound anew.
func addListenerItem(listeners map[string]*net.TCPListener, i item) {
	defer i.discard()
	listener, err := net.FileListener(i.file)
	if err != nil {
		return
	}
	tcp, isTCP := listener.(*net.TCPListener)
	if i.Kind == listenerItem && isTCP {
		listeners[i.Address] = tcp
	} else {
		_ = listener.Close()
	}
}
