package command

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/tools/txtar"

	"github.com/fairlead-lb/fairlead/internal/expect"
)

var update = flag.Bool("update", false, "rewrite the output in testdata")

func execute(t *testing.T, root *cobra.Command) string {
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(new(strings.Builder))
	err := root.ExecuteContext(t.Context())
	if err != nil {
		printError(&out, "error", err)
		fmt.Fprintln(&out, "[exit status 1]")
	}
	return out.String()
}

// TestScenes runs the plugin. In a file, each "scene: ..." is a change to the healthy cluster of
// testdata/cluster.yaml, and the sections after it are command lines with their output.
func TestScenes(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	must(t, err)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			must(t, err)
			var cluster *server
			for i, section := range archive.Files {
				if strings.HasPrefix(section.Name, "scene:") {
					cluster = startServer(t)
					cluster.patch(string(section.Data))
					continue
				}
				if strings.HasPrefix(section.Name, "check ") && !strings.Contains(section.Name, "--probe=never") {
					t.Fatalf("%s would dial the nodes' made-up addresses", section.Name)
				}
				got := cluster.run(section.Name)
				if *update {
					archive.Files[i].Data = []byte(got)
				}
				expect.Equal(t, section.Name+"\n"+string(archive.Files[i].Data), section.Name+"\n"+got)
			}
			if *update {
				must(t, os.WriteFile(file, txtar.Format(archive), 0o644))
			}
		})
	}
}
