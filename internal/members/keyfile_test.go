package members

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
	"github.com/fairlead-lb/fairlead/internal/timetest"
)

// followed returns a running KeyFile, and the text of its file.
func followed(t *testing.T, makeKey func(context.Context) (model.Password, error)) (*KeyFile, *atomic.Pointer[string]) {
	var text atomic.Pointer[string]
	text.Store(new(""))
	file := NewKeyFile(KeyOptions{
		Path: "/key",
		Read: func() (model.Password, error) { return model.NewPassword(*text.Load()), nil },
		Make: makeKey,
		Log:  zap.NewNop(),
	})
	go func() { _ = file.Run(t.Context()) }()
	return file, &text
}

func TestSecretStandsInUntilItIsMounted(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		file, text := followed(t, func(context.Context) (model.Password, error) {
			if calls.Add(1) == 1 {
				return model.Password{}, nil // another agent's write has won
			}
			return model.NewPassword("in the Secret"), nil
		})
		time.Sleep(3 * keyInterval)
		expect.Equal(t, true, reaches(&file.Present, keyringOf("in the Secret")))

		text.Store(new("in the file"))
		time.Sleep(2 * KeyOverlap)
		expect.Equal(t, true, reaches(&file.Present, keyringOf("in the file")))
		expect.Equal(t, false, reaches(&file.Latest, keyringOf("in the Secret")))
		expect.Equal(t, 2, calls.Load())
	})
}

func TestLatestKeyOutlastsItsFile(t *testing.T) {
	timetest.Test(t, func(t *testing.T) {
		file, text := followed(t, nil)
		text.Store(new("key"))
		time.Sleep(2 * keyInterval)
		text.Store(new(""))
		time.Sleep(2 * keyInterval)
		expect.Equal(t, 0, len(file.Problems()))

		time.Sleep(KeyOverlap)
		expect.Equal(t, false, file.Present.Usable())
		expect.Equal(t, true, reaches(&file.Latest, keyringOf("key")))
		expect.Says(t, strings.Join(file.Problems(), ""), "/key is missing or empty")
	})
}
