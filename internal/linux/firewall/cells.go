package firewall

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// answer is the result of a test on something that may be unknown. The smaller of two is their conjunction.
type answer uint8

const (
	no answer = iota
	maybe
	yes
)

func answerOf(holds bool) answer {
	if holds {
		return yes
	}
	return no
}

func (a answer) invertedIf(invert bool) answer {
	if invert {
		return yes - a
	}
	return a
}

// origin says what is known of a byte.
type origin uint8

const (
	unknown     origin = iota
	notLoopback        // unknown, but part of the name or the index of a link that is not lo
	known
	ofService // known, and part of the frontend's or the backend's address or port
)

// cell is one byte of a header or a register.
type cell struct {
	value  byte
	origin origin
	// startsField marks where a load began, which parts the fields of a concatenation.
	startsField bool
}

func (c cell) isKnown() bool { return c.origin >= known }

type cells []cell

func cellsOf(from origin, values ...byte) cells {
	made := make(cells, len(values))
	for i, value := range values {
		made[i] = cell{value: value, origin: from}
	}
	return made
}

func numberCells(number uint32) cells {
	return cellsOf(known, binary.NativeEndian.AppendUint32(nil, number)...)
}

// part returns a copy of some cells. Those past the end are unknown.
func (c cells) part(offset, length uint32) cells {
	part := make(cells, min(length, registersSize))
	if uint64(offset) < uint64(len(c)) {
		copy(part, c[offset:])
	}
	return part
}

func (c cells) namesService() bool {
	return slices.ContainsFunc(c, func(c cell) bool { return c.origin == ofService })
}

func (c cells) equals(want []byte) answer {
	if len(c) != len(want) || len(c) == 0 {
		return maybe
	}
	if c[0].origin == notLoopback && isLoopback(want) {
		return no
	}
	result := yes
	for i, cell := range c {
		switch {
		case !cell.isKnown():
			result = maybe
		case cell.value != want[i]:
			return no
		}
	}
	return result
}

func isLoopback(nameOrIndex []byte) bool {
	return bytes.HasPrefix(nameOrIndex, []byte("lo\x00")) ||
		bytes.Equal(nameOrIndex, binary.NativeEndian.AppendUint32(nil, 1))
}

// compare orders the cells and a value as big-endian numbers, if that can be told.
func (c cells) compare(value []byte) (order int, ok bool) {
	if len(c) != len(value) {
		return 0, false
	}
	for i, cell := range c {
		if !cell.isKnown() {
			return 0, false
		}
		if cell.value != value[i] {
			return int(cell.value) - int(value[i]), true
		}
	}
	return 0, true
}

// within tests each field against its own part of the bounds.
func (c cells) within(first, last []byte) answer {
	if len(c) != len(first) || len(c) != len(last) {
		return maybe
	}
	result := yes
	start := 0
	for end := 1; end <= len(c); end++ {
		if end == len(c) || c[end].startsField {
			result = min(result, c[start:end].fieldWithin(first[start:end], last[start:end]))
			start = end
		}
	}
	return result
}

func (c cells) fieldWithin(first, last []byte) answer {
	if bytes.Equal(first, last) {
		return c.equals(first)
	}
	fromFirst, firstOK := c.compare(first)
	fromLast, lastOK := c.compare(last)
	if !firstOK || !lastOK {
		return maybe
	}
	return answerOf(fromFirst >= 0 && fromLast <= 0)
}
