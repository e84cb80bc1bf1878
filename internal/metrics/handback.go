package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/status"
)

var (
	handBackOn = gauge("fairlead_hand_back_on", "Whether the node hands stray connections back.")
	strays     = counter("fairlead_hand_back_strays_total", "Connections whose owner was looked for.")
	pinned     = counter("fairlead_hand_back_pinned_total", "Strays that were pinned to their owner.")
	orphans    = counter("fairlead_hand_back_orphans_total",
		"Strays that were reset, since no node said that it owns them.")
	failures = counter("fairlead_hand_back_failures_total",
		"Strays that were reset although they have an owner.", "reason")
	overload = counter("fairlead_hand_back_refused_for_load_total", "Packets that were dropped with no search.")
	asks     = counter("fairlead_hand_back_asks_total",
		"Messages that ask who owns up to 30 connections.", "direction")
	rejected = counter("fairlead_hand_back_rejected_messages_total",
		"Datagrams at the agents' port that no key opened.")
	pins = gauge("fairlead_hand_back_pins",
		"Connections that are handed back, by this node or to it.", "direction")
)

// HandBack reads what has become of strays.
type HandBack struct {
	unchecked
	Status func() status.HandBack
}

// Collect implements [prometheus.Collector].
func (h *HandBack) Collect(out chan<- prometheus.Metric) {
	s := h.Status()
	handBackOn.emit(out, bit(s.On))
	strays.emit(out, float64(s.Strays))
	pinned.emit(out, float64(s.HandedBack))
	orphans.emit(out, float64(s.Orphans))
	failures.emit(out, float64(s.Unpinnable), "unpinnable")
	failures.emit(out, float64(s.Undelivered), "undelivered")
	overload.emit(out, float64(s.RefusedForLoad))
	asks.emit(out, float64(s.AsksSent), "sent")
	asks.emit(out, float64(s.AsksAnswered), "answered")
	rejected.emit(out, float64(s.RejectedMessages))
	pins.emit(out, float64(s.PinsAway), model.Away.String())
	pins.emit(out, float64(s.PinsHome), model.Home.String())
}
