package e2e

import "flag"

var update = flag.Bool("update", false, "rewrite the manual's samples of output")
