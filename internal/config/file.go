package config

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	proxyKind   = "KubeProxyConfiguration"
	maxFileSize = 1 << 20 // that of a ConfigMap
	maxSettings = 1000
)

// setting is one field of a KubeProxyConfiguration, as text. A list's items are separated by commas.
type setting struct{ path, text string }

// proxyConfig is a KubeProxyConfiguration, and what came with it.
type proxyConfig struct {
	settings   []setting  // without the nulls
	kubeconfig string     // the path that it names
	configMap  *yaml.Node // the data of the ConfigMap that it stood in, if any
}

// located is a KubeProxyConfiguration, with the data of its ConfigMap, if any.
type located struct{ object, configMap *yaml.Node }

// parseProxyFile returns the one KubeProxyConfiguration in text.
// That may be one of several documents, or stand inside a ConfigMap.
func parseProxyFile(text string) (proxyConfig, error) {
	found, err := findInDocuments(text, true)
	switch {
	case err != nil:
		return proxyConfig{}, err
	case len(found) == 0:
		return proxyConfig{}, fmt.Errorf("it has no document of kind %s; "+
			"save one with: kubectl -n kube-system get configmap kube-proxy -o yaml", proxyKind)
	case len(found) > 1:
		return proxyConfig{}, fmt.Errorf("it has %d documents of kind %s; keep one", len(found), proxyKind)
	}
	f := flattener{seen: map[string]bool{}}
	err = f.walk("", found[0].object)
	return proxyConfig{settings: f.settings, configMap: found[0].configMap}, err
}

// findInDocuments returns each KubeProxyConfiguration in text. With unwrap it looks inside Lists and ConfigMaps too.
func findInDocuments(text string, unwrap bool) ([]located, error) {
	var found []located
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%w; correct it: "+
				"indent with spaces, use no non-breaking ones, and leave out any ``` lines", err)
		}
		inner, err := findInObject(document.Content[0], unwrap)
		if err != nil {
			return nil, err
		}
		found = append(found, inner...)
	}
}

func findInObject(object *yaml.Node, unwrap bool) ([]located, error) {
	kind := strings.TrimSpace(field(object, "kind").Value)
	switch {
	case strings.EqualFold(kind, proxyKind):
		return []located{{object: object}}, nil
	case unwrap && strings.EqualFold(kind, "List"):
		return findInList(object)
	case unwrap && strings.EqualFold(kind, "ConfigMap"):
		return findInConfigMap(object)
	}
	return nil, nil
}

func findInList(list *yaml.Node) ([]located, error) {
	var found []located
	for _, item := range field(list, "items").Content {
		inner, err := findInObject(item, true)
		if err != nil {
			return nil, err
		}
		found = append(found, inner...)
	}
	return found, nil
}

func findInConfigMap(configMap *yaml.Node) ([]located, error) {
	var found []located
	data := field(configMap, "data")
	for _, entry := range data.Content {
		if !strings.Contains(strings.ToLower(entry.Value), strings.ToLower(proxyKind)) {
			continue // the others need not be YAML
		}
		inner, err := findInDocuments(entry.Value, false)
		if err != nil {
			return nil, fmt.Errorf("in the ConfigMap's entry at line %d: %w", entry.Line, err)
		}
		for _, config := range inner {
			found = append(found, located{object: config.object, configMap: data})
		}
	}
	return found, nil
}

// field returns an empty node for a field that is missing.
func field(object *yaml.Node, name string) *yaml.Node {
	if object.Kind != yaml.MappingNode {
		return &yaml.Node{}
	}
	for i := 0; i < len(object.Content); i += 2 {
		if strings.EqualFold(object.Content[i].Value, name) {
			return object.Content[i+1]
		}
	}
	return &yaml.Node{}
}

type flattener struct {
	settings []setting
	seen     map[string]bool
}

func (f *flattener) walk(path string, node *yaml.Node) error {
	// The limit also ends an alias that holds itself.
	if len(f.seen) > maxSettings {
		return fmt.Errorf("it has more than %d fields; name the right file", maxSettings)
	}
	if f.seen[strings.ToLower(path)] {
		return fmt.Errorf("line %d: %q is given twice; keep one", node.Line, path)
	}
	f.seen[strings.ToLower(path)] = true

	node = resolve(node)
	if node.Kind == yaml.MappingNode {
		for i := 0; i < len(node.Content); i += 2 {
			name := strings.TrimPrefix(path+"."+node.Content[i].Value, ".")
			if err := f.walk(name, node.Content[i+1]); err != nil {
				return err
			}
		}
	} else if node.Tag != "!!null" {
		f.settings = append(f.settings, setting{path: path, text: textOf(node)})
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func textOf(node *yaml.Node) string {
	items := []string{node.Value}
	for _, item := range node.Content {
		items = append(items, resolve(item).Value)
	}
	return strings.TrimSpace(strings.TrimPrefix(strings.Join(items, ","), ","))
}
