package metallb

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

// outputNames are the files of a scenario that hold what the command prints. The others are its input.
var outputNames = []string{"stdout", "stderr"}

func scenarios(t testing.TB) map[string]*txtar.Archive {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scenarios: ", err)
	}
	all := map[string]*txtar.Archive{}
	for _, path := range paths {
		all[path], err = txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func inputsOf(archive *txtar.Archive) []txtar.File {
	return slices.DeleteFunc(slices.Clone(archive.Files), func(file txtar.File) bool {
		return slices.Contains(outputNames, file.Name)
	})
}

func convertFiles(namespace string, files ...txtar.File) (Result, error) {
	var input Input
	var err error
	for _, file := range files {
		err = errors.Join(err, input.Read(file.Name, bytes.NewReader(file.Data)))
	}
	if err != nil {
		return Result{}, err
	}
	return input.Convert(namespace)
}

// printed returns what the command prints for the files.
func printed(t testing.TB, namespace string, files ...txtar.File) (stdout, stderr string) {
	result, err := convertFiles(namespace, files...)
	if err != nil {
		return "", err.Error() + "\n"
	}
	stdout, err = result.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return stdout, result.Report()
}

func file(text string) txtar.File { return txtar.File{Name: "in.yaml", Data: []byte(text)} }

func TestScenarios(t *testing.T) {
	for path, stored := range scenarios(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			inputs := inputsOf(stored)
			stdout, stderr := printed(t, "", inputs...)
			got := txtar.Format(&txtar.Archive{Comment: stored.Comment, Files: append(inputs,
				txtar.File{Name: "stdout", Data: []byte(stdout)}, txtar.File{Name: "stderr", Data: []byte(stderr)})})
			if *update {
				if err := os.WriteFile(path, got, 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(txtar.Format(stored)), string(got)); diff != "" {
				t.Errorf("the output has changed; if that is meant, run with -update:\n%s", diff)
			}
			if strings.Contains(stdout+stderr, "hunter2") {
				t.Error("the password is printed")
			}
		})
	}
}

func TestOrderAndRepetitionOfDocumentsChangeNothing(t *testing.T) {
	for _, name := range []string{"pools", "peers", "advertisements"} {
		inputs := inputsOf(scenarios(t)["testdata/"+name+".txtar"])
		want, _ := printed(t, "", inputs...)
		documents := strings.Split(string(inputs[0].Data), "---\n")
		slices.Reverse(documents)
		got, stderr := printed(t, "", append([]txtar.File{file(strings.Join(documents, "---\n"))}, inputs...)...)
		if got != want || want == "" {
			t.Errorf("%s gives another result: %s\n%s", name, stderr, cmp.Diff(want, got))
		}
	}
}

func poolIn(namespace, name string) string {
	return fmt.Sprintf("{apiVersion: metallb.io/v1beta1, kind: IPAddressPool, "+
		"metadata: {name: %s, namespace: %q}, spec: {addresses: [198.19.0.0/24]}}\n---\n", name, namespace)
}

func TestOnlyOneNamespaceIsRead(t *testing.T) {
	input := file(poolIn("lb", "live") + poolIn("old", "stray") + poolIn("", "unplaced"))
	if stdout, stderr := printed(t, "", input); stdout != "" || !strings.Contains(stderr, "namespaces lb, old") {
		t.Errorf("without --namespace it prints:\n%s%s", stdout, stderr)
	}
	stdout, _ := printed(t, "lb", input)
	if !strings.Contains(stdout, "live") || !strings.Contains(stdout, "unplaced") || strings.Contains(stdout, "stray") {
		t.Errorf("with --namespace it prints:\n%s", stdout)
	}
}

func TestLongNamesStayValidAndApart(t *testing.T) {
	stem := strings.Repeat("a", 240) + "." + strings.Repeat("b", 11)
	result, err := convertFiles("", file(poolIn("", stem+"1")+poolIn("", stem+"2")))
	if err != nil || len(result.Resources) != 4 {
		t.Fatal(result, err)
	}
	checkUsable(t, result)
}

func TestNoSlipInTheYAMLPrintsThePassword(t *testing.T) {
	const peer = "apiVersion: metallb.io/v1beta2\nkind: BGPPeer\nmetadata: {name: tor}\n"
	const block = peer + "spec:\n  myASN: 64512\n  peerASN: 65000\n  peerAddress: 10.0.1.1\n"
	const flow = peer + "spec: {myASN: 64512, peerASN: 65000, peerAddress: 10.0.1.1, "
	for _, text := range []string{
		block + "  password: hunter2",
		block + "  Password: hunter2",
		block + "password: hunter2",
		block + "    password:hunter2",
		block + "  password:hunter2",
		block + "  password: *hunter2",
		block + "  password: !!int hunter2",
		block + "  password: !hunter2!x y",
		block + "  password: {{ hunter2 }}",
		block + "  password: {null: hunter2}",
		block + "  password: [hunter2]",
		block + "  password: hunter2\n  password: hunter2",
		block + "  password: \"hunter2",
		block + "  password: 73571234",
		block + "  passwordSecret: hunter2",
		block + "  passwordSecret: {password: hunter2}",
		block + "  password: hunter2\n  passwordSecret: {name: tor}",
		block + "  bfdProfile: fast\n    password:hunter2",
		block + "  holdTime: 90s\n    password:hunter2",
		block + "  vrf: red\n    hunter2",
		block + "--- password: hunter2",
		flow + "password:hunter2}",
		flow + "password: a,hunter2}",
		flow + "password: a,hunter2: b}",
		flow + "pasword:hunter2}",
		flow + "passwordSecret: {name: tor, password:hunter2}}",
		block + "password:hunter2:",
		peer + "password:hunter2:",
		strings.Replace(block, "{name: tor}", "{name: tor, annotations: {backup: hunter2}}", 1),
	} {
		stdout, stderr := printed(t, "", file(text))
		if strings.Contains(stdout+stderr, "hunter2") || strings.Contains(stdout+stderr, "73571234") {
			t.Errorf("for\n%s\nit prints\n%s%s", text, stdout, stderr)
		}
		if !strings.Contains(stderr, "in.yaml") {
			t.Errorf("for\n%s\nit has nothing to say:\n%s", text, stderr)
		}
	}
}
