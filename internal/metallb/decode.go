package metallb

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"

	"github.com/fairlead-lb/fairlead/internal/model"
)

// resource is one of MetalLB's, decoded.
type resource[Spec any] struct {
	*source
	spec Spec
}

// decodeAll decodes the objects of a kind, and leaves out those that cannot be.
func decodeAll[Spec any](sources []*source, wanted kind) []resource[Spec] {
	var all []resource[Spec]
	for _, from := range sources {
		if from.kind != wanted {
			continue
		}
		if spec, ok := decode[Spec](from); ok {
			all = append(all, resource[Spec]{from, spec})
		}
	}
	return all
}

// decode is as strict as the API server: letter case and types must be right.
func decode[Spec any](from *source) (spec Spec, ok bool) {
	var whole struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     *Spec             `json:"spec"`
		Status   json.RawMessage   `json:"status"`
	}
	unknown, err := kjson.UnmarshalStrict(from.json, &whole)
	if err != nil {
		from.failDecoding(err)
		return spec, false
	}
	for _, err := range unknown {
		from.noteUnknown(err, whole.Spec != nil)
	}
	from.takeMetadata(whole.Metadata)
	if whole.Spec != nil {
		spec = *whole.Spec
	}
	return spec, len(from.errors) == 0
}

func (s *source) failDecoding(err error) {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		s.fail("metadata", "a time in it cannot be read; remove it")
		return
	}
	// The library puts the name of an embedded struct in the path.
	path := strings.ReplaceAll(mismatch.Field, reflect.TypeFor[advertisementScope]().Name()+".", "")
	s.fail(path, "a value has the wrong type; give %s", describeType(mismatch.Type))
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text, in quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Uint8, reflect.Uint16, reflect.Uint32:
		return fmt.Sprintf("a whole number up to %d, without quotes", uint64(1)<<t.Bits()-1)
	case reflect.Int, reflect.Int64:
		return "a whole number, without quotes"
	case reflect.Slice:
		return "a list"
	default:
		return "fields, each as name: value"
	}
}

func (s *source) noteUnknown(err error, hasSpec bool) {
	var path string
	if field, ok := errors.AsType[kjson.FieldError](err); ok {
		path = field.FieldPath()
	}
	name := plain(path)
	if s.mayBePassword(path) {
		name = "a field whose name is not shown, as it may be part of a password"
	}
	switch {
	case strings.HasPrefix(err.Error(), "duplicate"):
		s.fail(name, "it is given twice; keep one")
	case !hasSpec && !strings.HasPrefix(path, "metadata."):
		s.fail(name, "it is unknown, and there is no spec; check the letter case, and indent with plain spaces")
	default:
		s.drop(name, "MetalLB 0.16 has no such field, so it is ignored, "+
			"and the resource may select more than is meant; check its spelling, letter case and indentation")
	}
}

var passwordField = regexp.MustCompile(`(?i)"password"`)

// mayBePassword reports whether an unknown field's name may have been meant as a value.
// YAML makes a name of "{password:secret}", and of what follows the comma in "{password: sec,ret}".
func (s *source) mayBePassword(path string) bool {
	if s.kind != peerKind || strings.EqualFold(strings.TrimPrefix(path, "spec."), "password") {
		return false
	}
	return passwordField.Match(s.json) || !plainText.MatchString(path) || s.hasNoValue(path)
}

// hasNoValue reports whether a field of the spec is null.
func (s *source) hasNoValue(path string) bool {
	var whole struct {
		Spec map[string]json.RawMessage `json:"spec"`
	}
	_ = json.Unmarshal(s.json, &whole) // it has been decoded before
	return string(whole.Spec[strings.TrimPrefix(path, "spec.")]) == "null"
}

func (s *source) takeMetadata(metadata metav1.ObjectMeta) {
	if len(validation.IsDNS1123Subdomain(metadata.Name)) > 0 {
		s.fail("metadata.name", "give a name of lower-case letters, digits, hyphens and dots")
	}
	if s.namespace != "" && len(validation.IsDNS1123Label(s.namespace)) > 0 {
		s.fail("metadata.namespace", "%s is no namespace's name; correct it", model.Quote(s.namespace))
	}
	s.labels = metadata.Labels
	for _, key := range slices.Sorted(maps.Keys(s.labels)) {
		if len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(s.labels[key])) > 0 {
			s.fail("metadata.labels", "%s or its value is not valid in a label; correct it", model.Quote(key))
		}
	}
	// An annotation may hold a copy of the spec, password and all, as this one does.
	delete(metadata.Annotations, corev1.LastAppliedConfigAnnotation)
	if len(metadata.Annotations) > 0 {
		names := slices.Sorted(maps.Keys(metadata.Annotations))
		s.drop("metadata.annotations", "they are not copied: %s", plainList(names))
	}
}

var plainText = regexp.MustCompile(`^[\w./\[\]-]{1,320}$`)

// plain returns a name as it is if it can stand in a message, and otherwise in quotes.
func plain(name string) string {
	if plainText.MatchString(name) {
		return name
	}
	return model.Quote(name)
}

func plainList(names []string) string {
	var all []string
	for _, name := range names {
		all = append(all, plain(name))
	}
	return strings.Join(all, ", ")
}
