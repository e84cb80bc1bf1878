// Kubectl-fairlead is the kubectl plugin of Fairlead. It asks the API server alone, so it works from a laptop.
package main

import (
	"os"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl takes such a kubeconfig too

	"github.com/fairlead-lb/fairlead/internal/cli/command"
)

// These are set by the linker in builds made by make.
var version, commit string

func main() {
	root := command.NewPlugin(command.NewBuild(version, commit), os.Args)
	command.Main(root.DisplayName(), root.ExecuteContext)
}
