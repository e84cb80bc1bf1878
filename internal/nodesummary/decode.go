package nodesummary

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Decoded is one [Document], read. It is never modified once made.
type Decoded struct {
	index  index
	nodes  map[string]*model.Node
	digest digest
	err    error
}

// Decode reads a document. [Assemble] reports one that cannot be read.
func Decode(document Document) *Decoded {
	decoded := &Decoded{digest: digestOf(document.Text)}
	if document.Name == IndexName {
		decoded.err = json.Unmarshal([]byte(document.Text), &decoded.index)
		return decoded
	}
	var entries map[string]entry
	decoded.err = json.Unmarshal([]byte(document.Text), &entries)
	decoded.nodes = make(map[string]*model.Node, len(entries))
	for name, e := range entries {
		decoded.nodes[name] = e.node(name)
	}
	return decoded
}

// Summary is a complete set of documents that belong together.
type Summary struct {
	// Renewed is when it was last known to be current, by the API server's clock.
	Renewed time.Time
	// Checksum changes only if the Nodes do.
	Checksum string
	parts    [partCount]*Decoded
}

// ErrMismatch lasts for a moment at each change, until the index has followed the parts.
var ErrMismatch = errors.New("the parts do not match the checksum in ConfigMap " + IndexName)

// Assemble takes the documents by their names.
func Assemble(documents map[string]*Decoded) (Summary, error) {
	listed, err := find(documents, IndexName)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Renewed: listed.index.Renewed, Checksum: listed.index.Checksum}
	var digests [partCount]digest
	for number := range partCount {
		summary.parts[number], err = find(documents, partName(number))
		if err != nil {
			return Summary{}, err
		}
		digests[number] = summary.parts[number].digest
	}
	if checksumOf(digests) != summary.Checksum {
		return Summary{}, ErrMismatch
	}
	return summary, nil
}

func find(documents map[string]*Decoded, name string) (*Decoded, error) {
	document := documents[name]
	if document == nil {
		return nil, fmt.Errorf("ConfigMap %s is missing", name)
	}
	if document.err != nil {
		return nil, fmt.Errorf("%s in ConfigMap %s cannot be read: %w", DataKey, name, document.err)
	}
	return document, nil
}

// Nodes returns every Node by its name, in a new map.
func (s Summary) Nodes() map[string]*model.Node {
	nodes := map[string]*model.Node{}
	for _, part := range s.parts {
		maps.Copy(nodes, part.nodes)
	}
	return nodes
}
