package main

import "regexp"

// unsteady lists what differs from run to run, and what a sample has in its place.
var unsteady = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	// The last column of kubectl's tables.
	{regexp.MustCompile(`(?m)(   )(\d+m)?\d+[sm]$`), "${1}5s"},
	// The width of this column follows the address.
	{regexp.MustCompile(`CLUSTER-IP +`), "CLUSTER-IP    "},
	{regexp.MustCompile(`10\.96\.\d+\.\d+   +`), "10.96.41.80   "},
	{regexp.MustCompile(`80:3\d{4}/`), "80:31080/"},
	{regexp.MustCompile(`web-\w{6,10}-\w{5}\b`), "web-6d8f7c9b54-x2k7q"},
	{regexp.MustCompile(`(Versions: +)\S+`), "${1}v1.0.0"},
	// BIRD's times, and its version, which is the distribution's.
	{regexp.MustCompile(`\d\d:\d\d:\d\d\.\d{3}`), "09:30:15.000"},
	{regexp.MustCompile(`BIRD [\d.]+ ready`), "BIRD 2.0.12 ready"},
	// The progress of a drain, which depends on when the command polls.
	{regexp.MustCompile(`(?m)^Node \w+ (may still carry|still carries) .*\n`), ""},
}

func steady(output string) string {
	for _, u := range unsteady {
		output = u.pattern.ReplaceAllString(output, u.replacement)
	}
	return output
}
