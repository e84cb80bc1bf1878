package status

// NotFoundError says that a node has nothing of what it was asked to explain.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// BadTargetError says that what a node was asked to explain is neither a name nor an address.
type BadTargetError string

func (e BadTargetError) Error() string { return string(e) }
