package nft

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mdlayher/netlink"
)

// command is one change in two forms: the requests that the kernel gets, and what a person would tell nft.
type command struct {
	text     string
	requests []netlink.Message
}

func newCommand(text string, requests ...netlink.Message) command {
	return command{text: text, requests: requests}
}

// script is the commands of one transaction.
type script []command

// Script returns the table as a file for nft. It documents what [Linux.Replace] writes, which runs no nft.
func Script(settings Settings, elements []Element) (string, error) {
	declaration, err := declare(settings)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, c := range slices.Concat(script{addTable()}, declaration) {
		fmt.Fprintln(&text, c.text)
	}
	for _, e := range elements {
		fmt.Fprintf(&text, "add element %s %s { %s }\n", ourTable, e.SetName(), e.text())
	}
	return text.String(), nil
}

// declare returns the commands that give the table its sets, its chains and their rules.
func declare(settings Settings) (script, error) {
	var s script
	for _, set := range allSets() {
		s = append(s, addSet(set))
	}
	if settings.HandBack {
		s = append(s, declareHandBackSets()...)
	}
	chains := settings.chains()
	for _, c := range chains {
		s = append(s, addChain(c))
	}
	lastSetID := uint32(namedSetID)
	for _, c := range chains {
		for _, r := range c.rules {
			added, err := addRule(c.name, r, &lastSetID)
			if err != nil {
				return nil, err
			}
			s = append(s, added)
		}
	}
	return s, nil
}

// fill returns the commands that add elements to the sets.
func fill(elements []Element) script {
	var s script
	for set, encoded := range encodeBySet(elements) {
		text := fmt.Sprintf("add element %s %s { ... }", ourTable, set.name())
		s = append(s, newCommand(text, addElements(set.name(), encoded)...))
	}
	return s
}

// removeTable adds the table before deleting it, since deleting a missing one fails.
func removeTable() script { return script{addTable(), deleteTable()} }

// run hands all requests to send. Its error names the command that the kernel refused first.
func (s script) run(send func(...netlink.Message) error) error {
	var requests []netlink.Message
	var texts []string // of each request's command
	for _, c := range s {
		requests = append(requests, c.requests...)
		texts = append(texts, slices.Repeat([]string{c.text}, len(c.requests))...)
	}
	err := send(requests...)
	refused, isRefusal := errors.AsType[*refusal](err)
	if isRefusal {
		return fmt.Errorf("nftables refused %q: %w", texts[refused.index], refused.reason)
	}
	if err != nil {
		return fmt.Errorf("write to nftables: %w", err)
	}
	return nil
}
