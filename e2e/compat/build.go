package compat

// Build is a source tree and the program made from it.
type Build struct {
	Source string
	Binary string
	// Released says that this is the release, whose declarations are known by name.
	Released bool
}

// Topics has the topics that need no running agent, by the name of their golden file.
var Topics = map[string]func(Build) (Facts, error){
	"commands":  Build.commands,
	"crds":      Build.crds,
	"make":      Build.makefile,
	"manifests": Build.manifests,
	"strings":   Build.strings,
}

// RecordPrefix starts each line on which the lab's test prints a topic and one of its facts.
// That is the only way out of a guest, whose files vanish with it.
const RecordPrefix = "fact\t"
