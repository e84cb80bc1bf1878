package nft

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// Attributes that package unix lacks.
const (
	attrTableHandle = 4
	attrKeyEnd      = 10
)

// elementsPerMessage keeps a list under the 64 KiB that an attribute can hold.
const elementsPerMessage = 256

// socket talks to nftables without starting nft, which reads every set before
// it changes one. The kernel answers within the call that sends, so nothing waits.
type socket struct {
	fd     int
	buffer []byte
}

func openSocket() (*socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, err
	}
	// A transaction is one message, however large. If these are refused, a large one fails and nft takes over.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, 1<<28)
	_ = unix.SetsockoptInt(fd, unix.SOL_NETLINK, unix.NETLINK_CAP_ACK, 1)
	return &socket{fd, make([]byte, 32<<10)}, nil
}

func (s *socket) close() { _ = unix.Close(s.fd) }

// ask sends messages, and returns the answers without their headers, or the first error.
func (s *socket) ask(messages ...[]byte) (answers [][]byte, failure error) {
	if err := unix.Sendto(s.fd, slices.Concat(messages...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	for {
		n, err := unix.Read(s.fd, s.buffer)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return answers, failure
		case errors.Is(err, unix.ENOBUFS): // more errors than fit, so read on
			failure = err
			continue
		case err != nil:
			return nil, err
		}
		replies, err := syscall.ParseNetlinkMessage(s.buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, reply := range replies {
			switch {
			case reply.Header.Flags&unix.NLM_F_DUMP_INTR != 0:
				failure = nl.ErrDumpInterrupted
			case reply.Header.Type >= unix.NLMSG_MIN_TYPE:
				answers = append(answers, slices.Clone(reply.Data[nl.SizeofNfgenmsg:]))
			case failure == nil && binary.NativeEndian.Uint32(reply.Data) != 0:
				failure = unix.Errno(-int32(binary.NativeEndian.Uint32(reply.Data)))
			}
		}
	}
}

// message returns a request about our table, whose name is the first attribute of every kind of request.
func message(kind, flags int, attributes ...*nl.RtAttr) []byte {
	request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_NFTABLES<<8|kind, flags)
	request.AddData(&nl.Nfgenmsg{NfgenFamily: unix.NFPROTO_INET})
	request.AddData(nl.NewRtAttr(unix.NFTA_TABLE_NAME, nl.ZeroTerminated(tableName)))
	for _, attribute := range attributes {
		request.AddData(attribute)
	}
	return request.Serialize()
}

// transaction wraps messages so that they take effect together or not at all.
func transaction(messages [][]byte) [][]byte {
	mark := func(kind int) [][]byte {
		request := nl.NewNetlinkRequest(kind, 0)
		request.AddRawData([]byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES})
		return [][]byte{request.Serialize()}
	}
	return slices.Concat(mark(unix.NFNL_MSG_BATCH_BEGIN), messages, mark(unix.NFNL_MSG_BATCH_END))
}

// elementMessages returns the requests that add, delete or get the elements.
func elementMessages(kind, flags int, elements []Element) [][]byte {
	bySet := map[string][]Element{}
	for _, e := range elements {
		bySet[e.SetName()] = append(bySet[e.SetName()], e)
	}
	var messages [][]byte
	for set, members := range bySet {
		for chunk := range slices.Chunk(members, elementsPerMessage) {
			list := nl.NewRtAttr(unix.NFTA_SET_ELEM_LIST_ELEMENTS|unix.NLA_F_NESTED, nil)
			for _, e := range chunk {
				into := list.AddRtAttr(unix.NFTA_LIST_ELEM|unix.NLA_F_NESTED, nil)
				add := func(kind int, data string) {
					if data != "" {
						into.AddRtAttr(kind|unix.NLA_F_NESTED, nil).AddRtAttr(unix.NFTA_DATA_VALUE, []byte(data))
					}
				}
				raw := e.encode()
				add(unix.NFTA_SET_ELEM_KEY, raw.key)
				add(attrKeyEnd, raw.keyEnd)
				if kind == unix.NFT_MSG_NEWSETELEM {
					add(unix.NFTA_SET_ELEM_DATA, raw.value)
				}
			}
			messages = append(messages, message(kind, flags, nl.NewRtAttr(unix.NFTA_SET_ELEM_LIST_SET, nl.ZeroTerminated(set)), list))
		}
	}
	return messages
}

// flushMessages returns the requests that empty every set.
func flushMessages() [][]byte {
	var messages [][]byte
	for set := range setCount {
		for _, family := range model.Families {
			messages = append(messages, message(unix.NFT_MSG_DELSETELEM, 0, nl.NewRtAttr(unix.NFTA_SET_ELEM_LIST_SET, nl.ZeroTerminated(set.name(family)))))
		}
	}
	return messages
}

// SetName is the name of the element's set in the table.
func (e Element) SetName() string { return e.Set.name(model.FamilyOf(e.Key.Addr())) }

// tableHandle returns the number that the kernel gave the table, or "" if there is none.
func (s *socket) tableHandle() (string, error) {
	answers, err := s.ask(message(unix.NFT_MSG_GETTABLE, 0))
	if errors.Is(err, unix.ENOENT) {
		return "", nil
	} else if err != nil || len(answers) == 0 {
		return "", fmt.Errorf("look up the nftables table: %w", err)
	}
	return string(attributes(answers[0])[attrTableHandle]), nil
}

func attributes(data []byte) map[uint16][]byte {
	list, _ := nl.ParseRouteAttr(data) // the kernel's own are well formed
	values := map[uint16][]byte{}
	for _, attribute := range list {
		values[attribute.Attr.Type&nl.NLA_TYPE_MASK] = attribute.Value
	}
	return values
}
