package model

// RemediableError is a failure that the operator can put right.
type RemediableError struct {
	Problem string
	Remedy  string
}

func (e *RemediableError) Error() string { return e.Problem + "; " + e.Remedy }
