// Package plan decides what a node's kernel should do for each Service, and gives the reasons.
//
// It is pure: it reads no clock, kernel or API. A [Planner] is told what changed,
// works out only what that change reaches, and answers in frontends, in who uses
// each address and health port, and in problems for the owners of Services.
package plan
