// Package parse turns API objects and their annotations into the small values of package model.
//
// Parsing never fails. A part that makes no sense is left out, and the value
// carries an issue that names the field and the remedy.
package parse
