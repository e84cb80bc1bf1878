// Package report prints a command's answer as aligned text for people, or as JSON or YAML for scripts.
package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"sigs.k8s.io/yaml"
)

// Report is an answer. Its exported fields are its JSON.
type Report interface{ Print(*Page) }

// Format is a way to print a [Report]. It is a flag's value.
type Format string

// The formats.
const (
	Text Format = "table"
	Wide Format = "wide" // Text, with all that it leaves out to fit a screen
	JSON Format = "json"
	YAML Format = "yaml"
)

// Formats lists them all.
var Formats = []Format{Text, Wide, JSON, YAML}

func (f *Format) String() string { return string(*f) }

// Type names the value in a command's help.
func (f *Format) Type() string { return "format" }

// Set reads a format's name, whatever its case.
func (f *Format) Set(text string) error {
	format := Format(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(Formats, format) {
		return errors.New("give table, wide, json or yaml")
	}
	*f = format
	return nil
}

// Write prints a report.
func (f *Format) Write(w io.Writer, r Report) error {
	switch *f {
	case JSON:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	case YAML:
		text, err := yaml.Marshal(r)
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	case Text, Wide:
	}
	page := Page{Wide: *f == Wide}
	r.Print(&page)
	_, err := io.WriteString(w, page.text.String())
	return err
}

// Page is text that is being laid out.
type Page struct {
	// Wide asks for everything, however long.
	Wide bool
	text strings.Builder
}

// Paragraph starts a line after a blank one.
func (p *Page) Paragraph(format string, args ...any) {
	p.gap()
	p.Line(format, args...)
}

// Line adds a line.
func (p *Page) Line(format string, args ...any) {
	p.text.WriteString(printable(fmt.Sprintf(format, args...)) + "\n")
}

func (p *Page) gap() {
	if p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
}

// Table adds a row for each item, after a blank line. With no items it adds nothing.
func Table[T any](p *Page, titles string, items []T, row func(T) []string) {
	if len(items) > 0 {
		p.gap()
	}
	Rows(p, "", titles, items, row)
}

// Capped is [Table] with at most limit rows, unless the page is wide.
func Capped[T any](p *Page, limit int, titles string, items []T, row func(T) []string) {
	if p.Wide || len(items) <= limit {
		Table(p, titles, items, row)
		return
	}
	Table(p, titles, items[:limit], row)
	p.Line("... and %d more; -o wide shows all.", len(items)-limit)
}

// Rows is [Table] for one that belongs to the line above. The titles are separated by commas.
func Rows[T any](p *Page, indent, titles string, items []T, row func(T) []string) {
	if len(items) == 0 {
		return
	}
	aligned := tabwriter.NewWriter(&p.text, 0, 0, 2, ' ', 0)
	write := func(cells []string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		_, _ = io.WriteString(aligned, indent+strings.Join(cells, "\t")+"\n") // a Builder never fails
	}
	write(strings.Split(titles, ","))
	for _, item := range items {
		write(row(item))
	}
	_ = aligned.Flush()
}

// printable keeps what others wrote from moving the cursor or breaking a table.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

// PrintableLines is for a text that is meant to have several lines, such as joined errors.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// Texts returns each item as text.
func Texts[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}
