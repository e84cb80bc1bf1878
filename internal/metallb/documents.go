package metallb

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const maxFileSize = 32 << 20

// document is one value of a file.
type document struct {
	place place
	json  []byte
}

// place is where a document starts. One from the cluster has none.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

var (
	// mayBeMetalLBs lets a document of another kind be anything, such as a template.
	mayBeMetalLBs = regexp.MustCompile(`(?i)metallb|address-?pool|bgppeer|advertisement|bfdprofile|community|bgpextras`)
	// These errors of the YAML library have a line, and only the first repeats nothing of the text.
	syntaxError  = regexp.MustCompile(`^yaml: line (\d+): (.*)$`)
	duplicateKey = regexp.MustCompile(`line (\d+): key `)
)

// readDocuments reads YAML documents or a stream of JSON values, in UTF-8 or, with a byte order mark, in UTF-16.
func readDocuments(file string, from io.Reader) ([]document, error) {
	decoded := transform.NewReader(from, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; name a readable file", err)
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("%s is larger than %d MiB; give only MetalLB's resources", file, maxFileSize>>20)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, fmt.Errorf("%s is not text; save it as UTF-8", file)
	}
	// Files that were joined have a byte order mark in the middle.
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(text)))
	if documents, ok := splitJSON(file, text); ok {
		return documents, nil
	}
	return splitYAML(file, text)
}

func splitJSON(file string, text []byte) (documents []document, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	lines := lineFinder{rest: text}
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, document{place{file, lines.find(value)}, value})
	}
}

func splitYAML(file string, text []byte) ([]document, error) {
	text = append(text, '\n') // the reader ends each line with one
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	lines := lineFinder{rest: text}
	var documents []document
	var errs []error
	for {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, errors.Join(errs...)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: a line starts with --- and goes on; give those three a line of their own", file)
		}
		start := place{file, lines.find(part)}
		if !mayBeMetalLBs.Match(part) {
			continue
		}
		if value, err := toJSON(start, part); err == nil {
			documents = append(documents, document{start, value})
		} else {
			errs = append(errs, err)
		}
	}
}

func toJSON(start place, text []byte) ([]byte, error) {
	const remedy = "use only plain spaces, quote a value that starts with a sign, leave out any ``` lines, " +
		"and render a template first"
	value, err := yaml.YAMLToJSON(text)
	if err != nil {
		if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
			return nil, fmt.Errorf("%s: %s; %s", start.within(match[1]), match[2], remedy)
		}
		return nil, fmt.Errorf("%s: the document that starts here is not valid YAML; %s", start, remedy)
	}
	// The strict parser takes a field that overrides a merged one for a duplicate.
	if _, err := yaml.YAMLToJSONStrict(text); err != nil && !bytes.Contains(text, []byte("<<:")) {
		if match := duplicateKey.FindStringSubmatch(err.Error()); match != nil {
			start = start.within(match[1])
		}
		return nil, fmt.Errorf("%s: a field is given twice; "+
			"keep one, or put a line with --- between two resources", start)
	}
	return value, nil
}

// within returns the place of a line that is counted from the document's start.
func (p place) within(line string) place {
	number, _ := strconv.Atoi(line) // the patterns match only digits
	p.line += number - 1
	return p
}

// lineFinder finds where each of a text's successive parts starts.
type lineFinder struct {
	rest   []byte
	passed int
}

func (f *lineFinder) find(part []byte) int {
	before, after, _ := bytes.Cut(f.rest, part)
	line := f.passed + bytes.Count(before, []byte("\n")) + 1
	f.passed = line - 1 + bytes.Count(part, []byte("\n"))
	f.rest = after
	return line
}
