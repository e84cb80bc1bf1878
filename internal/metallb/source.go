package metallb

import "fmt"

// source is an object that is being converted, with what there is to say of it.
type source struct {
	object
	labels map[string]string

	errors, notCarried, toDo []Note
}

func (s *source) note(field, format string, args []any) Note {
	return Note{Object: s.String(), Field: field, Text: fmt.Sprintf(format, args...)}
}

// fail records why the object cannot be used.
func (s *source) fail(field, format string, args ...any) {
	s.errors = append(s.errors, s.note(field, format, args))
}

// drop records a field that is not carried over, or not exactly.
func (s *source) drop(field, format string, args ...any) {
	s.notCarried = append(s.notCarried, s.note(field, format, args))
}

// ask records what the operator must do or check.
func (s *source) ask(field, format string, args ...any) {
	s.toDo = append(s.toDo, s.note(field, format, args))
}

// askToRun is ask, with a line for a shell. Only names that have been validated may stand in it.
func (s *source) askToRun(field, text, command string) {
	s.toDo = append(s.toDo, Note{Object: s.String(), Field: field, Text: text, Command: command})
}

// origin is the comment on what is made of the object.
func (s *source) origin() string { return fmt.Sprintf("From MetalLB's %s %s.", s.kind, s.name) }

// originOfPart is origin, for an object whose selectors may take several of ours.
func (s *source) originOfPart(index, count int) string {
	if count == 1 {
		return s.origin()
	}
	return fmt.Sprintf("%s Part %d of %d, as it selects in more than one way.", s.origin(), index+1, count)
}
