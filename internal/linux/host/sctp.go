package host

import (
	"compress/gzip"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/fairlead-lb/fairlead/internal/linux/ipvs"
	"github.com/fairlead-lb/fairlead/internal/model"
)

var errNoSCTP = &model.RemediableError{
	Problem: "this kernel's IPVS was built without SCTP",
	Remedy:  "boot one that has CONFIG_IP_VS_PROTO_SCTP, or give no Service an SCTP port",
}

// CheckSCTP fails only if the kernel's build configuration is there to be read, and leaves SCTP out of IPVS.
var CheckSCTP = sync.OnceValue(func() error {
	return checkSCTP("/proc/config.gz", "/boot/config-"+Release())
})

func checkSCTP(configPaths ...string) error {
	for _, path := range configPaths {
		config, err := readKernelConfig(path)
		if err == nil && strings.Contains(config, "# CONFIG_IP_VS_PROTO_SCTP is not set") {
			return errNoSCTP
		}
	}
	return nil
}

func readKernelConfig(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	var reader io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		reader, err = gzip.NewReader(file)
		if err != nil {
			return "", err
		}
	}
	config, err := io.ReadAll(reader)
	return string(config), err
}

// ServersCheckingSCTP refuses a virtual server that the kernel would take, and never send a packet to.
type ServersCheckingSCTP struct{ ipvs.Kernel }

// WriteServer implements [ipvs.Kernel].
func (s ServersCheckingSCTP) WriteServer(op ipvs.Op, server ipvs.VirtualServer) error {
	if op == ipvs.Add && server.Key.Protocol == model.SCTP {
		if err := CheckSCTP(); err != nil {
			return err
		}
	}
	return s.Kernel.WriteServer(op, server)
}

// AddServers implements [ipvs.Kernel].
func (s ServersCheckingSCTP) AddServers(servers []ipvs.VirtualServer) []error {
	isSCTP := func(server ipvs.VirtualServer) bool { return server.Key.Protocol == model.SCTP }
	if !slices.ContainsFunc(servers, isSCTP) || CheckSCTP() == nil {
		return s.Kernel.AddServers(servers)
	}
	results := make([]error, len(servers))
	for i, server := range servers {
		results[i] = s.WriteServer(ipvs.Add, server)
	}
	return results
}
