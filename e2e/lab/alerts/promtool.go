package alerts

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"
)

// These are the parts of a file for "promtool test rules".
type (
	testFile struct {
		RuleFiles []string       `json:"rule_files"`
		Interval  model.Duration `json:"evaluation_interval"`
		Tests     []testGroup    `json:"tests"`
	}
	testGroup struct {
		Interval model.Duration `json:"interval"`
		Input    []series       `json:"input_series"`
		Queries  []query        `json:"promql_expr_test"`
	}
	series struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	query struct {
		Expr string         `json:"expr"`
		At   model.Duration `json:"eval_time"`
	}
)

// promtool prints a result only when it is not the expected one. So nothing is expected of this query,
// which always has one sample more than there are alerts. That sample's value is the input's index.
const firingQuery = `ALERTS{alertstate="firing"} or vector(%d)`

const labelPattern = `(\w+)=("(?:[^"\\]|\\.)*")`

var (
	resultLine = regexp.MustCompile(`(?m)^\s*got: *(.*)$`)
	sampleText = regexp.MustCompile(`\{((?:` + labelPattern + `(?:, )?)*)\} ([0-9.E+]+)`)
	labelText  = regexp.MustCompile(labelPattern)
)

// evaluate returns the alerts that fire at a time, for each input.
func (r Rules) evaluate(inputs [][]series, at time.Duration) ([][]Alert, error) {
	file := testFile{RuleFiles: []string{"rules.yaml"}, Interval: model.Duration(step)}
	for i, input := range inputs {
		firing := query{Expr: fmt.Sprintf(firingQuery, i), At: model.Duration(at)}
		file.Tests = append(file.Tests, testGroup{Interval: file.Interval, Input: input, Queries: []query{firing}})
	}
	tests, err := yaml.Marshal(file)
	if err != nil {
		return nil, err
	}
	output, err := r.Test(tests)
	lines := resultLine.FindAllStringSubmatch(output, -1)
	if len(lines) != len(inputs) {
		return nil, errors.Join(fmt.Errorf("promtool gave %d of %d results:\n%s", len(lines), len(inputs), output), err)
	}
	results := make([][]Alert, len(inputs))
	for i, line := range lines {
		results[i], err = parseResult(line[1], i)
		if err != nil {
			return nil, fmt.Errorf("promtool's result %s: %w", line[1], err)
		}
	}
	return results, nil
}

// Test runs "promtool test rules" on a file that names the rules as rules.yaml, and returns all that it prints.
func (r Rules) Test(tests []byte) (output string, err error) {
	rules, err := yaml.Marshal(r)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "alerts")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	for name, text := range map[string][]byte{"rules.yaml": rules, "tests.yaml": tests} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			return "", err
		}
	}
	cmd := exec.Command("promtool", "test", "rules", "tests.yaml")
	cmd.Dir = dir
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

// parseResult reads the samples of firingQuery, as in {alertname="A", node="a"} 1E+00, {} 7E+00.
func parseResult(text string, index int) ([]Alert, error) {
	var alerts []Alert
	indexed := false
	for _, sample := range sampleText.FindAllStringSubmatch(text, -1) {
		if sample[1] == "" {
			value, err := strconv.ParseFloat(sample[len(sample)-1], 64)
			indexed = err == nil && value == float64(index)
			continue
		}
		alert, err := parseAlert(sample[1])
		if err != nil {
			return nil, err
		}
		alerts = append(alerts, alert)
	}
	if !indexed {
		return nil, fmt.Errorf("it is not that of input %d", index)
	}
	return alerts, nil
}

func parseAlert(labels string) (Alert, error) {
	alert := Alert{Labels: map[string]string{}}
	for _, label := range labelText.FindAllStringSubmatch(labels, -1) {
		value, err := strconv.Unquote(label[2])
		if err != nil {
			return Alert{}, err
		}
		switch label[1] {
		case model.AlertNameLabel:
			alert.Name = value
		case model.MetricNameLabel, "alertstate":
		default:
			alert.Labels[label[1]] = value
		}
	}
	return alert, nil
}
