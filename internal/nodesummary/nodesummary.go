// Package nodesummary is the format in which the allocator tells the agents of a large cluster about all Nodes.
//
// The API server sends a whole Node at each heartbeat, so it cannot afford a watch of every Node for every agent.
// The summary has only what an agent needs of the others, which seldom changes. It is kept in ConfigMaps: the parts,
// so that a change sends only one, and an index, which says which parts belong together and when they were current.
package nodesummary

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// Each ConfigMap has this label and one key. A format that older agents would misread takes another label value.
const (
	LabelKey   = "fairlead.io/node-summary"
	LabelValue = "v1"
	DataKey    = "summary.json"
)

const (
	// IndexName is the name of the index's ConfigMap.
	IndexName = "fairlead-nodes"
	// partCount makes a part of the largest cluster about as long as one Node. The allocator's Role names each.
	partCount = 32
)

const (
	// RenewInterval is how often the index is written although no Node has changed.
	RenewInterval = 10 * time.Second
	// LateAfter is the age at which an agent stops saying that it is in sync.
	LateAfter = 2*RenewInterval + 5*time.Second
	// ValidFor is the age up to which a summary is taken. It outlasts the replacement of a leader that has died.
	ValidFor = 45 * time.Second
)

// Document is the text of one ConfigMap.
type Document struct{ Name, Text string }

type index struct {
	// Renewed is by the API server's clock, the one that all nodes share.
	Renewed  time.Time `json:"renewed"`
	Checksum string    `json:"checksum"`
}

func partName(number int) string { return fmt.Sprintf("%s-%02d", IndexName, number) }

type digest = [sha256.Size]byte

func digestOf(text string) digest { return sha256.Sum256([]byte(text)) }

func checksumOf(parts [partCount]digest) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part[:])
	}
	return hex.EncodeToString(hash.Sum(nil))
}
