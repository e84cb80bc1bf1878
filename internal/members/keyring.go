package members

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// KeyOverlap is how long a key is used after it was replaced. Kubelets bring a Secret up to date minutes apart.
	KeyOverlap = 5 * time.Minute
	// maxKeys bounds the work for a datagram, however often the key changes.
	maxKeys = 3
)

// Keyring has the key that the agents share, and those that it has lately replaced.
// The zero value has none. It is safe for concurrent use.
type Keyring struct {
	mu   sync.Mutex
	keys []key // the newest first
}

type key struct {
	text    model.Password
	cipher  cipher.AEAD
	expires time.Time // zero for the present key
}

// Set takes the present key, or the zero value if there is none, and reports whether that is a change.
func (k *Keyring) Set(text model.Password) (changed bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var present model.Password
	if len(k.keys) > 0 && k.keys[0].expires.IsZero() {
		present = k.keys[0].text
	}
	if text == present {
		return false
	}
	if present != (model.Password{}) {
		k.keys[0].expires = time.Now().Add(KeyOverlap)
	}
	if text != (model.Password{}) {
		others := slices.DeleteFunc(k.keys, func(old key) bool { return old.text == text })
		k.keys = slices.Insert(others[:min(len(others), maxKeys-1)], 0, newKey(text))
	}
	return true
}

// Usable reports whether there is any key.
func (k *Keyring) Usable() bool { return len(k.ciphers()) > 0 }

func (k *Keyring) ciphers() []cipher.AEAD {
	k.mu.Lock()
	defer k.mu.Unlock()
	var ciphers []cipher.AEAD
	for _, key := range k.keys {
		if key.expires.IsZero() || time.Now().Before(key.expires) {
			ciphers = append(ciphers, key.cipher)
		}
	}
	return ciphers
}

// newKey picks a cipher whose nonces are long enough for all nodes to draw them at random for ever.
func newKey(text model.Password) key {
	// These fail only for a wrong size.
	secret, _ := hkdf.Key(sha256.New, []byte(text.Reveal()), nil, "fairlead agents", chacha20poly1305.KeySize)
	aead, _ := chacha20poly1305.NewX(secret)
	return key{text: text, cipher: aead}
}
