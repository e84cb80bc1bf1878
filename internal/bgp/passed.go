package bgp

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/netip"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// PassedSession is an established session, stopped between two messages, on its way to the next agent.
// Later releases read its JSON.
type PassedSession struct {
	Conn *net.TCPConn `json:"-"`

	Settings passedSettings `json:"settings"`
	Open     passedOpen     `json:"open"`
	Since    time.Time      `json:"since"`
	// Unread is the start of a message of the router's.
	Unread []byte `json:"unread"`
	// VIPs and Aggregates are all that the router may have a route to.
	VIPs       []netip.Addr   `json:"vips"`
	Aggregates []netip.Prefix `json:"aggregates,omitempty"`
}

func (p *PassedSession) addRoute(prefix netip.Prefix) {
	if prefix.IsSingleIP() {
		p.VIPs = append(p.VIPs, prefix.Addr())
	} else {
		p.Aggregates = append(p.Aggregates, prefix)
	}
}

// passedSettings are those that an OPEN or a socket has fixed.
type passedSettings struct {
	Address     netip.AddrPort        `json:"address"`
	Source      netip.Addr            `json:"source"`
	VRF         string                `json:"vrf,omitempty"`
	ASN         uint32                `json:"asn"`
	LocalASN    uint32                `json:"localASN"`
	RouterID    netip.Addr            `json:"routerID"`
	Families    model.PerFamily[bool] `json:"families"`
	HoldTime    time.Duration         `json:"holdTime"`
	Multihop    uint8                 `json:"multihop"`
	TTLSecurity bool                  `json:"ttlSecurity"`
	RestartTime time.Duration         `json:"restartTime"`
	// The password itself is not sent.
	Salt           string `json:"salt"`
	PasswordDigest string `json:"passwordDigest"`
}

func passSettings(session model.Session, salt string) passedSettings {
	digest := hmac.New(sha256.New, []byte(salt))
	digest.Write([]byte(session.Password.Reveal()))
	return passedSettings{
		Address:        session.Address,
		Source:         session.Source,
		VRF:            session.VRF,
		ASN:            session.ASN,
		LocalASN:       session.LocalASN,
		RouterID:       session.RouterID,
		Families:       session.Families,
		HoldTime:       session.HoldTime,
		Multihop:       session.Multihop,
		TTLSecurity:    session.TTLSecurity,
		RestartTime:    session.RestartTime,
		Salt:           salt,
		PasswordDigest: hex.EncodeToString(digest.Sum(nil)),
	}
}

// passedOpen is a routerOpen.
type passedOpen struct {
	// ASN is given only if the settings have none.
	ASN             uint32                `json:"asn,omitempty"`
	HoldTime        uint16                `json:"holdTime"`
	ID              netip.Addr            `json:"id"`
	Families        model.PerFamily[bool] `json:"families"`
	FourByteASN     bool                  `json:"fourByteASN"`
	GracefulRestart bool                  `json:"gracefulRestart"`
	IPv6NextHops    bool                  `json:"ipv6NextHops"`
}

func newPassedSession(conn *net.TCPConn, session model.Session, state sessionState) *PassedSession {
	passed := &PassedSession{
		Conn:     conn,
		Settings: passSettings(session, rand.Text()),
		Since:    state.since,
		Open: passedOpen{
			HoldTime:        state.open.holdTime,
			ID:              state.open.id,
			Families:        state.open.families,
			FourByteASN:     state.open.fourByteASN,
			GracefulRestart: state.open.gracefulRestart,
			IPv6NextHops:    state.open.ipv6NextHops,
		},
	}
	if session.ASN == 0 {
		passed.Open.ASN = state.open.asn
	}
	return passed
}

func (p *PassedSession) routerOpen() routerOpen {
	return routerOpen{
		asn:             cmp.Or(p.Settings.ASN, p.Open.ASN),
		holdTime:        p.Open.HoldTime,
		id:              p.Open.ID,
		families:        p.Open.Families,
		fourByteASN:     p.Open.FourByteASN,
		gracefulRestart: p.Open.GracefulRestart,
		ipv6NextHops:    p.Open.IPv6NextHops,
	}
}

func (p *PassedSession) router() netip.Addr { return p.Settings.Address.Addr() }

// fits reports whether we would have opened the session just so.
func (p *PassedSession) fits(session model.Session) bool {
	return session.Withheld == "" && passSettings(session, p.Settings.Salt) == p.Settings
}

// endFor ends the session, so that one with other settings can take its place.
func (p *PassedSession) endFor(next model.Session) {
	previous := model.Session{
		Address:     p.Settings.Address,
		Source:      p.Settings.Source,
		VRF:         p.Settings.VRF,
		RestartTime: p.Settings.RestartTime,
	}
	if p.Open.GracefulRestart && restartsGracefully(previous, next) {
		p.end(errGracefulRestart)
	} else {
		p.end(settingsChanged)
	}
}

func (p *PassedSession) end(cause error) {
	_ = p.Conn.SetWriteDeadline(time.Now().Add(closeTimeout)) // it fails only on a socket that is closed
	closeConnection(p.Conn, cause)
}
