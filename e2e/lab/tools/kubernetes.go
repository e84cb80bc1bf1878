package tools

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	kubernetesMinor   = "34"
	kubernetesVersion = "1." + kubernetesMinor + ".3"
	kubernetesModule  = "k8s.io/kubernetes"

	// The etcd that distributions ship is too old for the API server to stream lists.
	etcdVersion = "3.6.17"
	etcdModule  = "go.etcd.io/etcd/server/v3"
)

var kubernetesPrograms = []string{"kube-apiserver", "kube-proxy", "kubectl", "kubeadm"}

// Etcd puts etcd in Bin.
func (c Cache) Etcd() error { return c.build("etcd", etcdModule, etcdVersion, "") }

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
	if c.has(kubernetesVersion, kubernetesPrograms...) {
		return nil
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		return step("fetching Kubernetes "+kubernetesVersion+" from conda-forge", func() error {
			return c.staged(c.downloadKubernetes)
		})
	}
	return step("building Kubernetes "+kubernetesVersion+" from its Go modules (several minutes)", func() error {
		return c.staged(c.buildKubernetes)
	})
}

func (c Cache) downloadKubernetes(dir string) error {
	prefix := filepath.Join(dir, "prefix")
	err := run(dir, "micromamba", "create", "--yes", "--quiet", "--always-copy", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+kubernetesVersion,
		"kubernetes-node="+kubernetesVersion,
		"kubernetes-client="+kubernetesVersion)
	if err != nil {
		return err
	}
	return c.adopt(filepath.Join(prefix, "bin"), kubernetesVersion, kubernetesPrograms...)
}

func (c Cache) buildKubernetes(dir string) error {
	replacements, err := stagingReplacements(dir)
	if err != nil {
		return err
	}
	if err := writeGoMod(dir, "require "+kubernetesModule+" v"+kubernetesVersion+"\n"+replacements); err != nil {
		return err
	}
	// The API server derives its feature gates from the version that it was linked with.
	const stamp = " -X k8s.io/component-base/version."
	ldflags := "-s" +
		stamp + "gitVersion=v" + kubernetesVersion +
		stamp + "gitMajor=1" +
		stamp + "gitMinor=" + kubernetesMinor
	argv := []string{"env", "CGO_ENABLED=0", "go", "build", "-mod=mod", "-ldflags", ldflags, "-o", "./"}
	for _, program := range kubernetesPrograms {
		argv = append(argv, kubernetesModule+"/cmd/"+program)
	}
	if err := run(dir, argv...); err != nil {
		return err
	}
	return c.adopt(dir, kubernetesVersion, kubernetesPrograms...)
}

// stagingReplacements returns go.mod lines for the modules that Kubernetes takes
// from its own tree. Its module leaves that tree out, but each is published as v0.
func stagingReplacements(dir string) (string, error) {
	if err := writeGoMod(dir, ""); err != nil {
		return "", err
	}
	download, err := output(dir, "go", "mod", "download", "-json", kubernetesModule+"@v"+kubernetesVersion)
	if err != nil {
		return "", fmt.Errorf("%w%s", err, download)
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
			replace := fmt.Sprintf("replace %s => %[1]s v0%s", path, strings.TrimPrefix(kubernetesVersion, "1"))
			lines = append(lines, replace)
		}
	}
	return strings.Join(lines, "\n"), nil
}

func writeGoMod(dir, body string) error {
	return os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module fetch\n\ngo 1.25\n\n"+body+"\n"), 0o644)
}
