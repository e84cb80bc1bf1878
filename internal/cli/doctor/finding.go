package doctor

import (
	"errors"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/cli/report"
	"github.com/fairlead-lb/fairlead/internal/model"
)

// Level is how bad a finding is.
type Level string

// The levels. Only Fail makes a node unfit.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Findings is the result of all.
type Findings struct {
	Fit      bool      `json:"fit"`
	Findings []Finding `json:"findings"`
}

func passed(check, detail string) Finding { return Finding{Check: check, Level: OK, Detail: detail} }

func warning(check, detail, remedy string) Finding {
	return Finding{Check: check, Level: Warn, Detail: detail, Remedy: remedy}
}

func failure(check, detail, remedy string) Finding {
	return Finding{Check: check, Level: Fail, Detail: detail, Remedy: remedy}
}

// outcome is the finding of a check that returns an error.
func outcome(check, detailIfPassed string, err error) Finding {
	if err == nil {
		return passed(check, detailIfPassed)
	}
	if remediable, ok := errors.AsType[*model.RemediableError](err); ok {
		return failure(check, remediable.Problem, remediable.Remedy)
	}
	return failure(check, err.Error(), "")
}

// orPassed gives a check that found nothing its one line.
func orPassed(found []Finding, check, detail string) []Finding {
	if len(found) == 0 {
		return []Finding{passed(check, detail)}
	}
	return found
}

// Print implements [report.Report].
func (f Findings) Print(p *report.Page) {
	report.Table(p, "CHECK,RESULT,FINDING", f.Findings, func(f Finding) []string {
		if f.Level == OK {
			return []string{f.Check, string(f.Level), f.Detail}
		}
		return []string{f.Check, strings.ToUpper(string(f.Level)), f.Detail + ". Remedy: " + f.Remedy}
	})
}
