package main

import (
	"encoding/json"
	"slices"
	"strings"
)

// schema is the part of JSON Schema that the chart uses.
type schema struct {
	Dialect              string             `json:"$schema,omitempty"`
	Description          string             `json:"description,omitempty"`
	Type                 types              `json:"type,omitempty"`
	Enum                 []*string          `json:"enum,omitempty"` // nil stands for null
	Pattern              string             `json:"pattern,omitempty"`
	Minimum              *int64             `json:"minimum,omitempty"`
	Maximum              *int64             `json:"maximum,omitempty"`
	MinLength            int                `json:"minLength,omitempty"`
	MaxLength            int                `json:"maxLength,omitempty"`
	MinItems             int                `json:"minItems,omitempty"`
	MaxItems             int                `json:"maxItems,omitempty"`
	Items                *schema            `json:"items,omitempty"`
	Required             []string           `json:"required,omitempty"`
	PropertyNames        *schema            `json:"propertyNames,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	AdditionalProperties *additional        `json:"additionalProperties,omitempty"`
}

// at returns the schema at a dotted path, and makes what is missing on the way.
func (s *schema) at(path string) *schema {
	for key := range strings.SplitSeq(path, ".") {
		if s.Properties == nil {
			s.Properties = map[string]*schema{}
		}
		if s.Properties[key] == nil {
			// YAML reads a section whose settings are all comments as null.
			s.Properties[key] = &schema{Type: types{"object", "null"}}
		}
		s = s.Properties[key]
	}
	return s
}

// orNull also allows null, by which a user unsets a value.
func (s schema) orNull() *schema {
	if s.Enum != nil {
		s.Enum = append(slices.Clone(s.Enum), nil)
	} else {
		s.Type = append(slices.Clone(s.Type), "null")
	}
	return &s
}

// refuseUnknownKeys closes every object that lists its properties, so that a misspelt key is an error.
func (s *schema) refuseUnknownKeys() {
	if s == nil {
		return
	}
	if s.AdditionalProperties != nil {
		s.AdditionalProperties.schema.refuseUnknownKeys()
	} else if s.Properties != nil {
		s.AdditionalProperties = &additional{}
	}
	s.Items.refuseUnknownKeys()
	for _, property := range s.Properties {
		property.refuseUnknownKeys()
	}
}

func (s *schema) removePatterns() {
	if s == nil {
		return
	}
	s.Pattern = ""
	if s.AdditionalProperties != nil {
		s.AdditionalProperties.schema.removePatterns()
	}
	s.Items.removePatterns()
	for _, property := range s.Properties {
		property.removePatterns()
	}
}

// types is written as a string if there is one, and otherwise as a list.
type types []string

func (t *types) UnmarshalJSON(text []byte) error {
	var one string
	if json.Unmarshal(text, &one) == nil {
		*t = types{one}
		return nil
	}
	return json.Unmarshal(text, (*[]string)(t))
}

func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// additional is the schema of the keys that an object does not list. Without one, they are refused.
type additional struct{ schema *schema }

func (a *additional) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &a.schema) }

func (a *additional) MarshalJSON() ([]byte, error) {
	if a.schema == nil {
		return json.Marshal(false)
	}
	return json.Marshal(a.schema)
}
