package nft

import (
	"encoding/binary"
	"errors"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const (
	// registerSize is the unit in which a concatenation is laid out.
	registerSize = 4
	// firstRegister is where each value is loaded, and where each concatenation begins.
	firstRegister = unix.NFT_REG32_00
)

// registerAt returns the register that begins so many bytes after the first.
func registerAt(offset int) uint32 { return firstRegister + uint32(offset/registerSize) }

var netfilterFamilies = model.PerFamily[uint8]{unix.NFPROTO_IPV4, unix.NFPROTO_IPV6}

// encoder turns the parts of one rule into the kernel's expressions: the very ones that nft compiles from their text.
type encoder struct {
	expressions attributes
	err         error

	lastSetID *uint32 // shared by the rules of a transaction
	sets      []anonymousSet

	// What the rule has established so far, and need not test again.
	isFamily model.PerFamily[bool]
	protocol model.Protocol
}

func (e *encoder) add(expression expr.Any) { e.addAmended(expression, nil) }

// addAmended is add for an expression of which package expr omits some attributes, or gets them wrong.
func (e *encoder) addAmended(expression expr.Any, amendments attributes) {
	encoded, err := expr.Marshal(unix.NFPROTO_INET, expression)
	e.err = errors.Join(e.err, err)

	data := amendments
	for kind, value := range attributes(encoded).Get(unix.NFTA_EXPR_DATA).All() {
		if amendments.Get(kind) == nil {
			data = data.With(kind, value)
		}
	}
	name := attributes(encoded).GetString(unix.NFTA_EXPR_NAME)
	amended := attributes{}.WithString(unix.NFTA_EXPR_NAME, name).WithNested(unix.NFTA_EXPR_DATA, data)
	e.expressions = e.expressions.WithNested(unix.NFTA_LIST_ELEM, amended)
}

// requireFamily ends the rule for packets of the other family, whose header has other fields at the same offsets.
func (e *encoder) requireFamily(family model.Family) {
	if e.isFamily[family] {
		return
	}
	e.isFamily[family] = true
	e.loadMeta(expr.MetaKeyNFPROTO, firstRegister)
	e.equals([]byte{netfilterFamilies[family]})
}

// requireProtocol ends the rule for packets of any other transport protocol.
func (e *encoder) requireProtocol(protocol model.Protocol) {
	if e.protocol == protocol {
		return
	}
	e.protocol = protocol
	e.loadMeta(expr.MetaKeyL4PROTO, firstRegister)
	e.equals([]byte{byte(protocol)})
}

func (e *encoder) loadMeta(key expr.MetaKey, register uint32) {
	e.add(&expr.Meta{Key: key, Register: register})
}

// headerField is some bytes of a packet's header.
type headerField struct{ offset, size int }

func (e *encoder) loadNetworkHeader(family model.Family, field headerField, register uint32) {
	e.requireFamily(family)
	e.loadHeader(expr.PayloadBaseNetworkHeader, field, register)
}

func (e *encoder) loadHeader(base expr.PayloadBase, field headerField, register uint32) {
	e.add(&expr.Payload{Base: base, Offset: uint32(field.offset), Len: uint32(field.size), DestRegister: register})
}

// loadOriginal loads a value that the first packet of the connection had.
func (e *encoder) loadOriginal(key expr.CtKey, register uint32) {
	e.loadTuple(directionOriginal, key, register)
}

// loadTuple loads a value that the connection's packets have in one direction.
func (e *encoder) loadTuple(direction byte, key expr.CtKey, register uint32) {
	// Package expr gives a direction only with some keys, and then in four bytes where the kernel expects one.
	amendment := attributes{}.With(unix.NFTA_CT_DIRECTION, []byte{direction})
	e.addAmended(&expr.Ct{Key: key, Register: register}, amendment)
}

func (e *encoder) loadConstant(value []byte, register uint32) {
	e.add(&expr.Immediate{Register: register, Data: value})
}

// equals ends the rule unless what was loaded begins with value.
func (e *encoder) equals(value []byte) { e.compare(value, false) }

func (e *encoder) compare(value []byte, negated bool) {
	operator := expr.CmpOpEq
	if negated {
		operator = expr.CmpOpNeq
	}
	e.add(&expr.Cmp{Op: operator, Register: firstRegister, Data: value})
}

// mask clears the other bits of what was loaded.
func (e *encoder) mask(bits []byte) {
	e.add(&expr.Bitwise{
		SourceRegister: firstRegister,
		DestRegister:   firstRegister,
		Len:            uint32(len(bits)),
		Mask:           bits,
		Xor:            make([]byte, len(bits)),
	})
}

// lookUpValue loads what a map has for the key that was loaded, or ends the rule.
func (e *encoder) lookUpValue(name string, register uint32) {
	e.add(&expr.Lookup{SourceRegister: firstRegister, SetName: name, DestRegister: register, IsDestRegSet: true})
}

// lookUpIn ends the rule unless what was loaded is in a set that belongs to this rule alone.
func (e *encoder) lookUpIn(set anonymousSet, negated bool) {
	*e.lastSetID++
	set.id = *e.lastSetID
	e.sets = append(e.sets, set)
	e.add(&expr.Lookup{SourceRegister: firstRegister, SetName: anonymousSetName, SetID: set.id, Invert: negated})
}

// hostOrder encodes a number that the kernel loads from its own structures, not from the packet.
func hostOrder(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }
