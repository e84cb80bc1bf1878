package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/fairlead-lb/fairlead/internal/kube/client"
	"github.com/fairlead-lb/fairlead/internal/metallb"
)

const importTimeout = 30 * time.Second

// importOptions is the command line of fairlead import metallb.
type importOptions struct {
	files               []string
	namespace           string
	kubeconfig, context string
}

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Print Fairlead's resources for another load balancer's",
		RunE: func(*cobra.Command, []string) error {
			return errors.New(`name what to import from, as in "fairlead import metallb"`)
		},
	}
	cmd.AddCommand(newImportMetalLB())
	return cmd
}

func newImportMetalLB() *cobra.Command {
	var options importOptions
	cmd := &cobra.Command{
		Use: "metallb [FILE...]",
		Short: "Print Fairlead's resources for MetalLB's, from files or else from the cluster, " +
			"and name on standard error what could not be carried over",
		Example: "  fairlead import metallb >fairlead.yaml\n" +
			"  kubectl kustomize metallb | fairlead import metallb - | kubectl apply --dry-run=server -f -",
		RunE: func(cmd *cobra.Command, args []string) error {
			options.files = append(options.files, args...)
			return importMetalLB(cmd, options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&options.files, "filename", "f", nil,
		"as FILE: a `path` to YAML or JSON, or to a directory of such files, or - for standard input")
	flags.StringVarP(&options.namespace, "namespace", "n", "",
		"the `name` of MetalLB's namespace, if there are resources in several, or you may read only that")
	flags.StringVar(&options.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default as kubectl)")
	flags.StringVar(&options.context, "context", "", "`name` of the kubeconfig's context")
	return cmd
}

func importMetalLB(cmd *cobra.Command, options importOptions) error {
	var input metallb.Input
	var err error
	switch {
	case len(options.files) == 0:
		err = readCluster(cmd.Context(), &input, options)
	case options.kubeconfig != "" || options.context != "":
		err = errors.New("--kubeconfig and --context are for reading the cluster; give them or files, not both")
	default:
		for _, path := range options.files {
			err = errors.Join(err, readPath(&input, path, cmd.InOrStdin()))
		}
	}
	if err != nil {
		return err
	}
	result, err := input.Convert(options.namespace)
	if err != nil {
		return err
	}
	resources, err := result.YAML()
	if err != nil {
		return err
	}
	if _, err := fmt.Fprint(cmd.OutOrStdout(), resources); err != nil {
		return err
	}
	_, err = fmt.Fprint(cmd.ErrOrStderr(), result.Report())
	return err
}

func readCluster(ctx context.Context, input *metallb.Input, options importOptions) error {
	credentials, err := client.LoadUserConfig(options.kubeconfig, options.context)
	if err != nil {
		return fmt.Errorf("%w; or name files, with - for standard input", err)
	}
	apiClient, err := client.New(credentials, userAgent(), zap.NewNop())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, importTimeout)
	defer cancel()
	return input.ReadCluster(ctx, apiClient.Custom, options.namespace)
}

// readPath reads standard input, a file, or the YAML and JSON files in and below a directory.
func readPath(input *metallb.Input, path string, stdin io.Reader) error {
	if path == "-" {
		return input.Read("stdin", stdin)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return readFile(input, path)
	}
	var errs []error
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		extension := strings.ToLower(filepath.Ext(name))
		if err == nil && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
			errs = append(errs, readFile(input, filepath.Join(path, name)))
		}
		return err
	})
	return errors.Join(append(errs, err)...)
}

func readFile(input *metallb.Input, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w; name a readable file", err)
	}
	return errors.Join(input.Read(path, file), file.Close())
}
