package nft

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/fairlead-lb/fairlead/internal/model"
)

const maxDumpAttempts = 5

func (s *socket) dump(request []byte) (answers [][]byte, err error) {
	for range maxDumpAttempts {
		answers, err = s.ask(request)
		if !errors.Is(err, nl.ErrDumpInterrupted) {
			break
		}
	}
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	return answers, err
}

// Mode implements [Kernel].
func (l *Linux) Mode() (Mode, error) {
	answers, err := l.socket.dump(message(unix.NFT_MSG_GETRULE, unix.NLM_F_DUMP))
	if err != nil {
		return Absent, fmt.Errorf("list the nftables rules: %w", err)
	}
	mode := Staging
	filled := map[string]bool{}
	for _, answer := range answers {
		rule := attributes(answer)
		filled[unix.ByteSliceToString(rule[unix.NFTA_RULE_CHAIN])] = true
		expressions, _ := nl.ParseRouteAttr(rule[unix.NFTA_RULE_EXPRESSIONS])
		for _, item := range expressions {
			expression := attributes(item.Value)
			if unix.ByteSliceToString(expression[unix.NFTA_EXPR_NAME]) != "immediate" {
				continue
			}
			data := attributes(attributes(expression[unix.NFTA_EXPR_DATA])[unix.NFTA_IMMEDIATE_DATA])
			verdict := attributes(data[unix.NFTA_DATA_VERDICT])
			if unix.ByteSliceToString(verdict[unix.NFTA_VERDICT_CHAIN]) == "arrive" {
				mode = Active
			}
		}
	}
	for _, chain := range (Settings{}).chains() {
		if !filled[chain.Name] {
			return Absent, nil
		}
	}
	return mode, nil
}

// List implements [Kernel].
func (l *Linux) List() ([]Element, error) {
	var elements []Element
	for set := range setCount {
		for _, family := range model.Families {
			name := nl.NewRtAttr(unix.NFTA_SET_ELEM_LIST_SET, nl.ZeroTerminated(set.name(family)))
			answers, err := l.socket.dump(message(unix.NFT_MSG_GETSETELEM, unix.NLM_F_DUMP, name))
			if err != nil {
				return nil, fmt.Errorf("list the nftables set %s: %w", set.name(family), err)
			}
			seen := map[Element]bool{}
			for _, answer := range answers {
				items, _ := nl.ParseRouteAttr(attributes(answer)[unix.NFTA_SET_ELEM_LIST_ELEMENTS])
				for _, item := range items {
					parts := attributes(item.Value)
					data := func(kind uint16) string { return string(attributes(parts[kind])[unix.NFTA_DATA_VALUE]) }
					raw := rawElement{data(unix.NFTA_SET_ELEM_KEY), data(attrKeyEnd), data(unix.NFTA_SET_ELEM_DATA)}
					if e, ours := set.decode(family, raw); ours && !seen[e] {
						seen[e] = true
						elements = append(elements, e)
					}
				}
			}
		}
	}
	return elements, nil
}
