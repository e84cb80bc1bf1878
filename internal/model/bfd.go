package model

import "time"

// BFDTimers say how fast a failure is noticed: after Multiplier intervals of silence.
type BFDTimers struct {
	Interval   time.Duration
	Multiplier uint8
}

// Enabled reports whether the timers ask for a session.
func (t BFDTimers) Enabled() bool { return t.Interval > 0 }

// BFDState is the state of a session. The values are those on the wire.
type BFDState uint8

// The states.
const (
	BFDAdminDown BFDState = iota
	BFDDown
	BFDInit
	BFDUp
)

func (s BFDState) String() string { return [...]string{"AdminDown", "Down", "Init", "Up"}[s] }
