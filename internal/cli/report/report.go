// Package report prints a command's answer as aligned text for people, or as JSON for scripts.
package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Report is an answer. Its exported fields are its JSON.
type Report interface{ Print(*Page) }

// Format is a way to print a [Report]. It is a flag's value.
type Format string

// The formats.
const (
	Text Format = "table"
	JSON Format = "json"
)

func (f *Format) String() string { return string(*f) }

// Type names the value in a command's help.
func (f *Format) Type() string { return "format" }

// Set reads a format's name, whatever its case.
func (f *Format) Set(text string) error {
	format := Format(strings.ToLower(strings.TrimSpace(text)))
	if format != Text && format != JSON {
		return errors.New("give table or json")
	}
	*f = format
	return nil
}

// Write prints a report.
func (f *Format) Write(w io.Writer, r Report) error {
	if *f == JSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}
	var page Page
	r.Print(&page)
	_, err := io.WriteString(w, page.text.String())
	return err
}

// Page is text that is being laid out.
type Page struct{ text strings.Builder }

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

// Texts returns each item as text.
func Texts[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}
