package nft

import (
	"fmt"

	"github.com/google/nftables/userdata"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// The declarations of the table's objects, each in nft's words and as requests to the kernel.

// ourTable is how a command of nft names the table.
const ourTable = "inet " + tableName

// namedSetID is the ID of every named set. The kernel demands one, though rules refer to these by name.
const namedSetID = 0

// addTable also wakes a table that somebody has made dormant.
func addTable() command {
	noFlags := attributes{}.WithBigEndian32(unix.NFTA_TABLE_FLAGS, 0)
	return newCommand("add table "+ourTable, tableRequest(unix.NFT_MSG_NEWTABLE, netlink.Create, noFlags))
}

// flushTable removes the rules, and leaves the chains, the sets and their elements.
func flushTable() command {
	return newCommand("flush table "+ourTable, tableRequest(unix.NFT_MSG_DELRULE, 0, nil))
}

func deleteTable() command {
	return newCommand("delete table "+ourTable, tableRequest(unix.NFT_MSG_DELTABLE, 0, nil))
}

func addSet(s familySet) command {
	layout := s.layout()
	kind := "set"
	properties := "type " + layout.key.typeText(s.family)
	flags := uint32(0)
	body := attributes{}.
		WithBigEndian32(unix.NFTA_SET_ID, namedSetID).
		WithBigEndian32(unix.NFTA_SET_KEY_TYPE, layout.key.typeID(s.family)).
		WithBigEndian32(unix.NFTA_SET_KEY_LEN, uint32(layout.key.size(s.family))).
		With(unix.NFTA_SET_USERDATA, setNotes())
	if layout.value != nil {
		kind = "map"
		properties += " : " + layout.value.typeText(s.family)
		flags |= unix.NFT_SET_MAP
		body = body.
			WithBigEndian32(unix.NFTA_SET_DATA_TYPE, layout.value.typeID(s.family)).
			WithBigEndian32(unix.NFTA_SET_DATA_LEN, uint32(layout.value.size(s.family)))
	}
	if layout.interval {
		properties += " ; flags interval"
		flags |= unix.NFT_SET_INTERVAL | flagConcatenation
		body = body.WithNested(unix.NFTA_SET_DESC, s.fieldSizes())
	}
	return newCommand(
		fmt.Sprintf("add %s %s %s { %s ; }", kind, ourTable, s.name(), properties),
		setRequest(unix.NFT_MSG_NEWSET, netlink.Create, s.name(), body.WithBigEndian32(unix.NFTA_SET_FLAGS, flags)))
}

// fieldSizes tells the kernel where each field of a key ends, since each can be a range.
func (s familySet) fieldSizes() attributes {
	var fields attributes
	for _, f := range s.layout().key {
		size := attributes{}.WithBigEndian32(attrFieldSize, uint32(f.dataType(s.family).size))
		fields = fields.WithNested(unix.NFTA_LIST_ELEM, size)
	}
	return attributes{}.WithNested(attrConcatenation, fields)
}

// setNotes is what nft needs in order to list a set: its keys are in network order.
// nft's own notes also describe the key as an expression, in a form that can crash an older nft.
func setNotes() []byte {
	const networkOrder = 2
	return userdata.AppendUint32(nil, userdata.NFTNL_UDATA_SET_KEYBYTEORDER, networkOrder)
}

func addChain(c chain) command {
	text := fmt.Sprintf("add chain %s %s", ourTable, c.name)
	body := attributes{}.WithString(unix.NFTA_CHAIN_NAME, string(c.name))
	if c.base != nil {
		text += fmt.Sprintf(" { type %s hook %s priority %d ; }", c.base.kind, c.base.hook.text(), c.base.priority)
		hook := attributes{}.
			WithBigEndian32(unix.NFTA_HOOK_HOOKNUM, uint32(c.base.hook)).
			WithBigEndian32(unix.NFTA_HOOK_PRIORITY, uint32(c.base.priority))
		body = body.WithString(unix.NFTA_CHAIN_TYPE, string(c.base.kind)).WithNested(unix.NFTA_CHAIN_HOOK, hook)
	}
	return newCommand(text, tableRequest(unix.NFT_MSG_NEWCHAIN, netlink.Create, body))
}

// addRule numbers the rule's anonymous sets from lastSetID on.
func addRule(chain chainName, r rule, lastSetID *uint32) (command, error) {
	c := command{text: fmt.Sprintf("add rule %s %s %s", ourTable, chain, r.text())}
	e := encoder{lastSetID: lastSetID}
	for _, p := range r {
		p.encode(&e)
	}
	if e.err != nil {
		return command{}, fmt.Errorf("encode %q: %w", c.text, e.err)
	}
	for _, set := range e.sets {
		c.requests = append(c.requests, set.requests()...)
	}
	body := attributes{}.
		WithString(unix.NFTA_RULE_CHAIN, string(chain)).
		WithNested(unix.NFTA_RULE_EXPRESSIONS, e.expressions)
	c.requests = append(c.requests, tableRequest(unix.NFT_MSG_NEWRULE, netlink.Create|netlink.Append, body))
	return c, nil
}
