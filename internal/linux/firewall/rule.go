package firewall

import (
	"slices"

	"golang.org/x/sys/unix"
)

// The verdicts that package unix lacks.
const (
	drop   = 0
	accept = 1
)

const (
	registersSize = 64
	attrBitwiseOp = 6 // zero for a mask and an exclusive or
)

type verdict struct {
	code  int32
	chain string
}

func parseVerdict(data attributes) verdict {
	found := data.nested(unix.NFTA_DATA_VERDICT)
	if found == nil {
		return verdict{code: unix.NFT_CONTINUE}
	}
	return verdict{code: int32(found.number(unix.NFTA_VERDICT_CODE)), chain: found.text(unix.NFTA_VERDICT_CHAIN)}
}

type expression struct {
	name string
	attributes
}

type rule []expression

func parseRule(data attributes) rule {
	var parsed rule
	for _, item := range data.list(unix.NFTA_RULE_EXPRESSIONS) {
		parsed = append(parsed, expression{item.text(unix.NFTA_EXPR_NAME), item.nested(unix.NFTA_EXPR_DATA)})
	}
	return parsed
}

// evaluation is one rule's run on one packet.
type evaluation struct {
	*walk
	registers [registersSize]cell

	matches answer
	// namesService says that the rule asks for the packet's frontend or backend, by address or by port.
	namesService bool
	// verdicts has more than one if a map is asked for a key that is not known.
	verdicts []verdict
}

func (w *walk) evaluate(r rule) *evaluation {
	e := &evaluation{walk: w, matches: yes}
	for _, x := range r {
		if e.matches == no || e.verdicts != nil {
			break
		}
		e.run(x)
	}
	return e
}

func (e *evaluation) run(x expression) {
	switch x.name {
	case "counter", "log", "objref", "last":
	case "meta":
		e.store(x, unix.NFTA_META_DREG, e.packet.meta(x.number(unix.NFTA_META_KEY)))
	case "ct":
		e.store(x, unix.NFTA_CT_DREG, e.packet.conntrack(x.number(unix.NFTA_CT_KEY)))
	case "payload":
		e.payload(x)
	case "fib":
		e.fib(x)
	case "bitwise":
		e.bitwise(x)
	case "cmp":
		e.cmp(x)
	case "range":
		first, last := x.value(unix.NFTA_RANGE_FROM_DATA), x.value(unix.NFTA_RANGE_TO_DATA)
		value := e.load(x, unix.NFTA_RANGE_SREG, uint32(len(first)))
		e.test(value, value.within(first, last), x.number(unix.NFTA_RANGE_OP) == unix.NFT_RANGE_NEQ)
	case "lookup":
		e.lookup(x)
	case "immediate":
		e.immediate(x)
	case "reject":
		e.verdicts = []verdict{{code: drop}}
	case "queue": // a program decides
		e.verdicts = []verdict{{code: accept}}
	case "match":
		e.xtablesMatch(x)
	case "target":
		e.xtablesTarget(x)
	default:
		e.giveUp()
	}
}

// giveUp stands for an expression that may do anything but give a verdict.
func (e *evaluation) giveUp() {
	e.matches = min(e.matches, maybe)
	clear(e.registers[:])
}

func (e *evaluation) test(value cells, result answer, inverted bool) {
	e.matches = min(e.matches, result.invertedIf(inverted))
	e.namesService = e.namesService || !inverted && value.namesService()
}

// registerOffset takes either numbering: four registers of 16 bytes, or sixteen of 4.
func registerOffset(register uint32) uint32 {
	if register >= unix.NFT_REG32_00 {
		return (register - unix.NFT_REG32_00) * unix.NFT_REG32_SIZE
	}
	return (register - unix.NFT_REG_1) * unix.NFT_REG_SIZE
}

func (e *evaluation) load(x expression, register uint16, length uint32) cells {
	return cells(e.registers[:]).part(registerOffset(x.number(register)), length)
}

// store takes nil for an unknown value of up to 16 bytes. An expression with no such register sets something instead.
func (e *evaluation) store(x expression, register uint16, value cells) {
	offset := registerOffset(x.number(register))
	if !x.has(register) || offset >= registersSize {
		return
	}
	if len(value) == 0 {
		value = make(cells, unix.NFT_REG_SIZE)
	}
	for len(value)%unix.NFT_REG32_SIZE != 0 {
		value = append(value, cell{origin: known})
	}
	copy(e.registers[offset:], value)
	e.registers[offset].startsField = true
}

func (e *evaluation) payload(x expression) {
	var header cells
	switch x.number(unix.NFTA_PAYLOAD_BASE) {
	case unix.NFT_PAYLOAD_NETWORK_HEADER:
		header = e.network
	case unix.NFT_PAYLOAD_TRANSPORT_HEADER:
		header = e.transport
	}
	e.store(x, unix.NFTA_PAYLOAD_DREG, header.part(x.number(unix.NFTA_PAYLOAD_OFFSET), x.number(unix.NFTA_PAYLOAD_LEN)))
}

func (e *evaluation) fib(x expression) {
	var value cells
	routeType, ok := e.packet.destinationType()
	asksType := x.number(unix.NFTA_FIB_RESULT) == unix.NFT_FIB_RESULT_ADDRTYPE
	if ok && asksType && x.number(unix.NFTA_FIB_FLAGS) == unix.NFTA_FIB_F_DADDR {
		value = numberCells(routeType)
	}
	e.store(x, unix.NFTA_FIB_DREG, value)
}

func (e *evaluation) bitwise(x expression) {
	mask, xor := x.value(unix.NFTA_BITWISE_MASK), x.value(unix.NFTA_BITWISE_XOR)
	value := e.load(x, unix.NFTA_BITWISE_SREG, x.number(unix.NFTA_BITWISE_LEN))
	if x.number(attrBitwiseOp) != 0 || len(mask) != len(value) || len(xor) != len(value) {
		e.giveUp()
		return
	}
	for i := range value {
		value[i].value = value[i].value&mask[i] ^ xor[i]
		if mask[i] == 0 {
			value[i].origin = known
		}
	}
	e.store(x, unix.NFTA_BITWISE_DREG, value)
}

func (e *evaluation) cmp(x expression) {
	want := x.value(unix.NFTA_CMP_DATA)
	value := e.load(x, unix.NFTA_CMP_SREG, uint32(len(want)))
	op := x.number(unix.NFTA_CMP_OP)
	order, ok := value.compare(want)
	switch {
	case op == unix.NFT_CMP_EQ || op == unix.NFT_CMP_NEQ:
		e.test(value, value.equals(want), op == unix.NFT_CMP_NEQ)
	case !ok:
		e.test(value, maybe, false)
	case order < 0:
		e.test(value, answerOf(op == unix.NFT_CMP_LT || op == unix.NFT_CMP_LTE), false)
	case order > 0:
		e.test(value, answerOf(op == unix.NFT_CMP_GT || op == unix.NFT_CMP_GTE), false)
	default:
		e.test(value, answerOf(op == unix.NFT_CMP_LTE || op == unix.NFT_CMP_GTE), false)
	}
}

func (e *evaluation) lookup(x expression) {
	name := object{e.table, x.text(unix.NFTA_LOOKUP_SET)}
	key := e.load(x, unix.NFTA_LOOKUP_SREG, e.ruleset.setOf(name).keyLength)
	isMap := x.has(unix.NFTA_LOOKUP_DREG)
	givesVerdict := isMap && x.number(unix.NFTA_LOOKUP_DREG) == unix.NFT_REG_VERDICT
	isUnknown := !slices.ContainsFunc(key, func(c cell) bool { return c.origin != unknown })
	if !givesVerdict && (isMap || isUnknown) {
		e.giveUp()
		return
	}
	found, verdicts := find(e.ruleset.elementsOf(name), key)
	e.test(key, found, x.number(unix.NFTA_LOOKUP_FLAGS)&unix.NFT_LOOKUP_F_INV != 0)
	if givesVerdict {
		e.verdicts = verdicts
	}
}

func (e *evaluation) immediate(x expression) {
	if x.number(unix.NFTA_IMMEDIATE_DREG) == unix.NFT_REG_VERDICT {
		e.verdicts = []verdict{parseVerdict(x.nested(unix.NFTA_IMMEDIATE_DATA))}
		return
	}
	e.store(x, unix.NFTA_IMMEDIATE_DREG, cellsOf(known, x.value(unix.NFTA_IMMEDIATE_DATA)...))
}
