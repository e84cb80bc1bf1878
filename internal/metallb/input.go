package metallb

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// maxListDepth allows for an array of Lists, as jq --slurp makes.
const maxListDepth = 4

const legacyRemedy = "convert it with MetalLB's tool configmaptocrs, and import what that writes"

// Input collects MetalLB's resources. The zero value is empty.
type Input struct {
	objects []object
	// unread has a note for each object that sets MetalLB up and is of no kind that is converted.
	unread []Note
}

// object is one of MetalLB's resources, with its spec yet to be decoded.
type object struct {
	document
	kind            kind
	namespace, name string
}

func (o object) String() string {
	text := fmt.Sprintf("%s %s", o.kind, plain(o.name))
	if o.place.file != "" {
		text += fmt.Sprintf(" (%s)", o.place)
	}
	return text
}

// header is what tells objects apart.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       kind   `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`
	Data  struct {
		Config string `json:"config"`
	} `json:"data"`
}

// Read adds the resources in a file. Lists are opened, and other programs' kinds are passed over.
func (in *Input) Read(file string, from io.Reader) error {
	documents, err := readDocuments(file, from)
	errs := []error{err}
	for _, doc := range documents {
		errs = append(errs, in.add(doc, 0))
	}
	return errors.Join(errs...)
}

func (in *Input) add(doc document, depth int) error {
	// A field of another type stays empty. That is no fault in another kind, and MetalLB's are decoded again, strictly.
	var head header
	if json.Unmarshal(doc.json, &head.Items) != nil {
		_ = json.Unmarshal(doc.json, &head)
	}
	if len(head.Items) == 0 {
		return in.addObject(object{doc, head.Kind, head.Metadata.Namespace, head.Metadata.Name}, head)
	}
	if depth == maxListDepth {
		return fmt.Errorf("%s: lists are nested more than %d deep; give only MetalLB's resources", doc.place, depth)
	}
	var errs []error
	for _, item := range head.Items {
		errs = append(errs, in.add(document{doc.place, item}, depth+1))
	}
	return errors.Join(errs...)
}

func (in *Input) addObject(o object, head header) error {
	apiGroup, _, hasGroup := strings.Cut(strings.ToLower(strings.TrimSpace(head.APIVersion)), "/")
	converted := slices.Contains(convertedKinds, o.kind)
	switch {
	case apiGroup == group && converted:
		in.objects = append(in.objects, o)
	case apiGroup == group:
		return in.addOtherKind(o)
	case converted && (!hasGroup || strings.Contains(apiGroup, "metallb")):
		return fmt.Errorf("%s: apiVersion: it is missing or misspelt; give %s/v1beta1 or v1beta2", o, group)
	case o.kind == "FRRConfiguration", o.kind == "ConfigMap" && o.name == "bgpextras":
		in.leaveUnread(o, "Fairlead runs no FRR, and installs no route that a router sends")
	case o.kind == "ConfigMap" && strings.Contains(head.Data.Config, "address-pools"):
		in.leaveUnread(o, "it is the configuration of MetalLB 0.12 or older; "+legacyRemedy)
	}
	return nil
}

func (in *Input) addOtherKind(o object) error {
	switch {
	case o.kind == "AddressPool":
		return fmt.Errorf("%s: MetalLB 0.14 dropped this kind; "+
			"write it as an IPAddressPool with an L2Advertisement or a BGPAdvertisement", o)
	case o.kind == "MetalLB":
		in.leaveUnread(o, "it installs MetalLB; give its node selectors and tolerations to Fairlead's chart")
	case slices.Contains([]kind{"ServiceL2Status", "ServiceBGPStatus", "ConfigurationState"}, o.kind):
	case strings.HasSuffix(string(o.kind), "List"): // an empty one
	default:
		return fmt.Errorf("%s: kind: %s is not one of MetalLB's; give one of %v",
			o.place, model.Quote(string(o.kind)), convertedKinds)
	}
	return nil
}

func (in *Input) leaveUnread(o object, reason string) {
	in.unread = append(in.unread, Note{Object: o.String(), Text: reason})
}
