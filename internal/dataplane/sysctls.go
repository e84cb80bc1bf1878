package dataplane

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// auditSysctls sets the required parameters again, and reports the families that cannot be forwarded all the same.
// A parameter that cannot be read just now is taken to be as it was.
func (w *Worker) auditSysctls() error {
	var (
		broken   model.PerFamily[error]
		readErrs []error
	)
	for _, setting := range sysctl.Required() {
		readErrs = append(readErrs, w.auditSysctl(setting))
		for _, family := range model.Families {
			if setting.NeededFor(family) {
				broken[family] = cmp.Or(broken[family], w.audit.sysctlErrs[setting.Name])
			}
		}
	}

	const name = sysctl.IPv6Forwarding
	switch value, err := w.readSysctl(name); {
	case err != nil:
		readErrs = append(readErrs, err)
	case value == 0:
		w.audit.sysctlErrs[name] = fmt.Errorf("IPv6 forwarding is off; set %s=1", name)
	default:
		delete(w.audit.sysctlErrs, name)
	}
	broken[model.IPv6] = cmp.Or(broken[model.IPv6], w.audit.sysctlErrs[name])
	w.unposted.Status.ForwardingErr = broken
	return cmp.Or(readErrs...)
}

// readSysctl takes a parameter that the kernel does not have to be off.
func (w *Worker) readSysctl(name string) (int, error) {
	value, err := w.kernel.Sysctls.Get(name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return value, err
}

func (w *Worker) auditSysctl(setting sysctl.Setting) (readErr error) {
	value, readErr := w.readSysctl(setting.Name)
	if readErr != nil {
		return readErr
	}
	isNew := w.audit.sysctlErrs[setting.Name] == nil
	delete(w.audit.sysctlErrs, setting.Name)
	if setting.Accepts(value) {
		return nil
	}
	if isNew {
		w.noteDrift(model.SysctlsChanged)
	}
	if err := w.kernel.Sysctls.Ensure([]sysctl.Setting{setting}); err != nil {
		err = fmt.Errorf("%w; set it on the host, and find what changed it, such as a file in /etc/sysctl.d", err)
		w.audit.sysctlErrs[setting.Name] = err
		if isNew {
			w.options.Log.Warn("Could not set a required sysctl again", zap.Error(err))
		}
	}
	return nil
}
