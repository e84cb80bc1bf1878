package members

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	keyInterval = time.Second
	// keyPatience is how long a missing key is no problem. A kubelet can take two minutes to mount a new one.
	keyPatience = 5 * time.Minute
	// makeKeyInterval is how often a node whose file has no key looks at the Secret.
	makeKeyInterval = 30 * time.Second
)

// KeyOptions say where the agents' key is.
type KeyOptions struct {
	Path string // empty if there is no such file
	// Read returns the zero value, and no error, while the file has no key.
	Read func() (model.Password, error)
	// Make, if set, has a key put into the file's Secret unless that has one, and returns it.
	// It returns the zero value, and no error, if it should be called again soon.
	Make func(context.Context) (model.Password, error)
	Log  *zap.Logger
}

// KeyFile follows the agents' key. It is safe for concurrent use.
type KeyFile struct {
	// Present loses a key some time after it has gone from the file.
	Present Keyring
	// Latest keeps a key until another replaces it. Deleting a Secret must not silence every layer 2 VIP.
	Latest Keyring

	options KeyOptions

	mu       sync.Mutex
	lastSeen time.Time
	readErr  error
	makeErr  error
	inFile   bool
	inSecret model.Password // stands in until the kubelet has mounted it
}

// NewKeyFile reads the file once, so that the key is there before its first use.
func NewKeyFile(options KeyOptions) *KeyFile {
	f := &KeyFile{options: options, lastSeen: time.Now()}
	if options.Path != "" {
		f.read()
	}
	return f
}

// Run reads the file again and again: a Secret's volume changes by a link, which no watch of the file shows.
func (f *KeyFile) Run(ctx context.Context) error {
	if f.options.Path == "" {
		return nil
	}
	var making sync.WaitGroup
	defer making.Wait()
	if f.options.Make != nil {
		making.Go(func() { f.provide(ctx) })
	}
	for sleep(ctx, keyInterval) {
		f.read()
	}
	return nil
}

func (f *KeyFile) read() {
	key, err := f.options.Read()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readErr = err
	f.inFile = key != model.Password{} || err != nil
	if f.inFile {
		f.inSecret = model.Password{}
		f.makeErr = nil
	} else {
		key = f.inSecret
	}

	changed := f.Present.Set(key)
	if key == (model.Password{}) {
		if changed {
			f.options.Log.Warn("The agents' key has gone", zap.Duration("stillUsedFor", KeyOverlap))
		}
		return
	}
	f.Latest.Set(key)
	f.lastSeen = time.Now()
	if changed {
		f.options.Log.Info("Took up the agents' key", zap.String("file", f.options.Path))
	}
}

// provide has the Secret filled in while the file has no key.
func (f *KeyFile) provide(ctx context.Context) {
	for wait := time.Duration(0); sleep(ctx, wait); {
		wait = keyInterval
		f.mu.Lock()
		needed := !f.inFile
		f.mu.Unlock()
		if !needed {
			continue
		}
		key, err := f.options.Make(ctx)
		if key == (model.Password{}) && err == nil {
			continue
		}
		wait = makeKeyInterval
		f.mu.Lock()
		f.inSecret = key
		f.makeErr = err
		f.mu.Unlock()
	}
}

// Missing says why there is no key.
func (f *KeyFile) Missing() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.options.Path == "":
		return "there is no --agent-key-file"
	case f.readErr != nil:
		return fmt.Sprint("--agent-key-file: ", f.readErr)
	}
	return f.options.Path + " is missing or empty"
}

// Problems says what is wrong with the file or its Secret, each with its remedy.
func (f *KeyFile) Problems() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var problems []string
	switch {
	case f.readErr != nil:
		problems = append(problems, fmt.Sprint("--agent-key-file: ", f.readErr))
	case f.options.Path != "" && time.Since(f.lastSeen) >= keyPatience:
		problems = append(problems, fmt.Sprintf("--agent-key-file: %s is missing or empty; put the agents' key there",
			f.options.Path))
	}
	if f.makeErr != nil {
		problems = append(problems, f.makeErr.Error())
	}
	return problems
}

// sleep reports whether ctx has outlasted the wait.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}
