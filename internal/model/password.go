package model

import (
	"fmt"
	"strings"
	"unique"
)

// MaxPasswordLength is the limit of TCP MD5.
const MaxPasswordLength = 80

// Password is a key for TCP MD5, or the one that the agents share. It is held by pointer so that no formatting or
// encoding can show it, and is equal to any Password of the same text.
type Password struct{ text unique.Handle[string] }

// NewPassword returns a Password. That of an empty text is the zero value, which means none.
func NewPassword(text string) Password {
	if text == "" {
		return Password{}
	}
	return Password{text: unique.Make(text)}
}

// Reveal returns the text, which is for the socket and never for output.
func (p Password) Reveal() string {
	if p == (Password{}) {
		return ""
	}
	return p.text.Value()
}

// ParsePassword drops what an editor or echo adds around a password. Its errors never quote it.
func ParsePassword(text string) (Password, error) {
	text = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n")
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '\ufffd' })
	if len(text) > MaxPasswordLength || unprintable {
		return Password{}, fmt.Errorf("a password is one line of text, of at most %d bytes", MaxPasswordLength)
	}
	return NewPassword(text), nil
}
