package nodesummary

import (
	"encoding/json"
	"hash/crc32"
	"time"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Encoded is a summary as it is written: first the parts that have changed, then the index.
type Encoded struct {
	Parts    [partCount]Document
	checksum string
}

// Encode gives the same texts for the same Nodes, in any order, so a new leader has nothing to rewrite.
func Encode(nodes []*model.Node) (Encoded, error) {
	var entries [partCount]map[string]entry
	for number := range entries {
		entries[number] = map[string]entry{}
	}
	for _, node := range nodes {
		number := crc32.ChecksumIEEE([]byte(node.Name)) % partCount
		entries[number][node.Name] = entryOf(node)
	}

	var encoded Encoded
	var digests [partCount]digest
	for number := range entries {
		text, err := json.Marshal(entries[number])
		if err != nil {
			return Encoded{}, err
		}
		encoded.Parts[number] = Document{Name: partName(number), Text: string(text)}
		digests[number] = digestOf(encoded.Parts[number].Text)
	}
	encoded.checksum = checksumOf(digests)
	return encoded, nil
}

// Index returns the document which says that the parts were current at a time.
func (e Encoded) Index(renewed time.Time) (Document, error) {
	text, err := json.Marshal(index{Renewed: renewed.UTC().Truncate(time.Second), Checksum: e.checksum})
	return Document{Name: IndexName, Text: string(text)}, err
}

// HasIndex reports whether a text is an index of these parts, of any age.
func (e Encoded) HasIndex(text string) bool {
	var stored index
	return json.Unmarshal([]byte(text), &stored) == nil && stored.Checksum == e.checksum
}
