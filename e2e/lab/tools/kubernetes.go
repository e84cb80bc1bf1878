package tools

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// KubernetesVersion is the version of all of Kubernetes' programs in the lab.
const KubernetesVersion = "1." + kubernetesMinor + ".3"

const (
	kubernetesMinor  = "34"
	kubernetesModule = "k8s.io/kubernetes"

	// The API server derives its feature gates from the version that it was linked with.
	kubernetesLinkFlags = "-s" +
		" -X k8s.io/component-base/version.gitVersion=v" + KubernetesVersion +
		" -X k8s.io/component-base/version.gitMajor=1" +
		" -X k8s.io/component-base/version.gitMinor=" + kubernetesMinor

	// The etcd that distributions ship is too old for the API server to stream lists.
	etcdVersion = "3.6.17"
	etcdModule  = "go.etcd.io/etcd/server/v3"
)

// Etcd puts etcd in Bin.
func (c Cache) Etcd() error { return c.build("etcd", etcdModule, etcdVersion, "") }

// CoreDNS puts coredns in Bin.
func (c Cache) CoreDNS() error {
	version := "1.12.4"
	if hasConda() {
		version = "1.8.4" // conda-forge has no later one
	}
	return c.fromCondaOrModule("coredns", "coredns", version, "github.com/coredns/coredns", "")
}

// KubeRouter puts kube-router in Bin.
func (c Cache) KubeRouter() error {
	return c.build("kube-router", "github.com/cloudnativelabs/kube-router/v2", "2.1.0", "/cmd/kube-router")
}

func (c Cache) build(program, module, version, subdirectory string) error {
	if c.has(version, program) {
		return nil
	}
	return step("building "+program+" "+version+" from its Go module (a minute or two)", func() error {
		return c.staged(func(dir string) error {
			if err := writeGoMod(dir, "require "+module+" v"+version); err != nil {
				return err
			}
			if err := run(dir, "go", "build", "-mod=mod", "-o", program, module+subdirectory); err != nil {
				return err
			}
			return c.adopt(dir, version, program)
		})
	})
}

// Kubernetes puts kube-apiserver, kube-proxy, kubectl and kubeadm in Bin.
func (c Cache) Kubernetes() error {
	return c.kubernetes("kube-apiserver", "kube-proxy", "kubectl", "kubeadm")
}

// WholeKubernetes puts what Kubernetes does in Bin, and the controller manager, the scheduler and the kubelet.
func (c Cache) WholeKubernetes() error {
	return c.kubernetes("kube-apiserver", "kube-proxy", "kubectl", "kubeadm",
		"kube-controller-manager", "kube-scheduler", "kubelet")
}

func (c Cache) kubernetes(programs ...string) error {
	if c.has(KubernetesVersion, programs...) {
		return nil
	}
	if hasConda() {
		packages := []string{"kubernetes-server", "kubernetes-node", "kubernetes-client"}
		return c.fromConda(KubernetesVersion, packages, programs...)
	}
	return step("building Kubernetes "+KubernetesVersion+" from its Go modules (several minutes)", func() error {
		return c.staged(func(dir string) error { return c.buildKubernetes(dir, programs) })
	})
}

func (c Cache) buildKubernetes(dir string, programs []string) error {
	if err := writeKubernetesGoMod(dir); err != nil {
		return err
	}
	argv := []string{"env", "CGO_ENABLED=0", "go", "build", "-mod=mod", "-ldflags", kubernetesLinkFlags, "-o", "./"}
	for _, program := range programs {
		argv = append(argv, kubernetesModule+"/cmd/"+program)
	}
	if err := run(dir, argv...); err != nil {
		return err
	}
	return c.adopt(dir, KubernetesVersion, programs...)
}

// writeKubernetesGoMod makes dir a module in which Kubernetes' own programs build.
func writeKubernetesGoMod(dir string) error {
	replacements, err := stagingReplacements(dir)
	if err != nil {
		return err
	}
	return writeGoMod(dir, "require "+kubernetesModule+" v"+KubernetesVersion+"\n"+replacements)
}

// stagingReplacements returns go.mod lines for the modules that Kubernetes takes
// from its own tree. Its module leaves that tree out, but each is published as v0.
func stagingReplacements(dir string) (string, error) {
	if err := writeGoMod(dir, ""); err != nil {
		return "", err
	}
	download, err := outputIn(dir, "go", "mod", "download", "-json", kubernetesModule+"@v"+KubernetesVersion)
	if err != nil {
		return "", err
	}
	var module struct{ GoMod string }
	if err := json.Unmarshal([]byte(download), &module); err != nil {
		return "", err
	}
	goMod, err := os.ReadFile(module.GoMod)
	if err != nil {
		return "", err
	}
	var lines []string
	for line := range strings.Lines(string(goMod)) {
		if _, path, ok := strings.Cut(strings.TrimSpace(line), "=> ./staging/src/"); ok {
			replace := fmt.Sprintf("replace %s => %[1]s v0%s", path, strings.TrimPrefix(KubernetesVersion, "1"))
			lines = append(lines, replace)
		}
	}
	return strings.Join(lines, "\n"), nil
}

func writeGoMod(dir, body string) error {
	return os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module fetch\n\ngo 1.25\n\n"+body+"\n"), 0o644)
}
