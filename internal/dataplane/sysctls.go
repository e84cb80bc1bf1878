package dataplane

import (
	"cmp"
	"fmt"

	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/linux/sysctl"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// auditSysctls sets the required parameters again, and reports the families that cannot be forwarded all the same.
func (w *Worker) auditSysctls() {
	var broken model.PerFamily[error]
	failedBefore := w.audit.sysctlErrs
	w.audit.sysctlErrs = map[string]error{}
	for _, setting := range sysctl.Required() {
		value, err := w.kernel.Sysctls.Get(setting.Name)
		if err == nil && setting.Accepts(value) {
			continue
		}
		isNew := failedBefore[setting.Name] == nil
		if isNew {
			w.noteDrift(model.SysctlsChanged)
		}
		err = w.kernel.Sysctls.Ensure([]sysctl.Setting{setting})
		if err == nil {
			continue
		}
		err = fmt.Errorf("%w; set it on the host, and find what changed it, such as a file in /etc/sysctl.d", err)
		w.audit.sysctlErrs[setting.Name] = err
		if isNew {
			w.options.Log.Warn("Could not set a required sysctl again", zap.Error(err))
		}
		for _, family := range model.Families {
			if setting.NeededFor(family) {
				broken[family] = cmp.Or(broken[family], err)
			}
		}
	}

	if value, err := w.kernel.Sysctls.Get(sysctl.IPv6Forwarding); err != nil || value == 0 {
		off := fmt.Errorf("IPv6 forwarding is off; set %s=1", sysctl.IPv6Forwarding)
		broken[model.IPv6] = cmp.Or(broken[model.IPv6], off)
	}
	w.unposted.Status.ForwardingErr = broken
}
