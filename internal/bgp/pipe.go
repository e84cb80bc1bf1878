package bgp

import (
	"errors"
	"net"
	"reflect"
	"time"

	gobgp "github.com/osrg/gobgp/v3/pkg/server"
)

// giveConnection gives a connection to a server's only peer, which must be waiting for one.
//
// GoBGP has no call for that: it dials or listens itself. A hop over loopback would be open to other
// processes, and subject to the host's firewall. So this finds the private channel on which its
// listener passes connections on. v3 no longer changes, and every test of a session depends on this.
func giveConnection(server *gobgp.BgpServer, conn net.Conn) error {
	peers := reflect.ValueOf(server).Elem().FieldByName("neighborMap").MapRange()
	if !peers.Next() {
		return errors.New("GoBGP has no peer")
	}
	field := peers.Value().Elem().FieldByName("fsm").Elem().FieldByName("connCh")
	connections := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Interface().(chan net.Conn)
	select {
	case connections <- conn:
		return nil
	default:
		return errors.New("GoBGP has a connection already")
	}
}

// pipeEnd is GoBGP's end of a pipe in memory. It has the addresses of the connection
// to the router, since GoBGP takes the session's own next hop from them.
type pipeEnd struct {
	net.Conn
	router net.Conn
}

func (p pipeEnd) LocalAddr() net.Addr  { return p.router.LocalAddr() }
func (p pipeEnd) RemoteAddr() net.Addr { return p.router.RemoteAddr() }

// SetWriteDeadline does nothing, as the relay bounds the wait. With a hold time of 0, GoBGP's deadline would be now.
func (pipeEnd) SetWriteDeadline(time.Time) error { return nil }
