package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/model"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPasswordsFileAsPeopleSaveIt(t *testing.T) {
	want := []model.Password{model.NewPassword("one"), {}, model.NewPassword("three")}
	for name, content := range map[string]string{
		"clean":                "b25l,,dGhyZWU=",
		"spaces and a newline": " b25l , , dGhyZWU= \n",
		"lines, BOM and CRLF":  "\ufeffb25l\r\n\r\ndGhyZWU=\r\n\r\n",
		"encoded by echo":      "b25lCg==,,dGhyZWUK",
		"no padding":           "b25l,,dGhyZWU,",
		"UTF-16":               "\xff\xfe" + strings.Join(strings.Split("b25l,,dGhyZWU=", ""), "\x00") + "\x00",
	} {
		if got, err := readPasswords(saved(t, content), 3); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got other passwords, or %v", name, err)
		}
	}
}

func TestBadPasswordsFileIsNamedAndNotQuoted(t *testing.T) {
	for content, want := range map[string]string{
		"hunter2!":                       "base64",
		"hunter22":                       "base64", // it decodes, but not to text
		strings.Repeat("aHVudGVy", 14):   "at most 80 bytes",
		"aHVudGVy,aHVudGVy":              "one password for each router",
		"aHVudGVy\naHVudGVy,":            "entry 1 goes on in the next line",
		"h\x00u\x00n\x00t\x00":           "UTF-8",
		strings.Repeat("hunter", 20_000): "larger than 64 KiB",
	} {
		_, err := readPasswords(saved(t, content), 1)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") ||
			strings.Contains(err.Error(), "aHVu") {
			t.Errorf("%.20q gave %v, want %q", content, err, want)
		}
	}
}

func FuzzPasswords(f *testing.F) {
	f.Add("b25l,,dGhyZWU=", uint8(3))
	f.Add("\n\n", uint8(0))
	f.Fuzz(func(t *testing.T, text string, routers uint8) {
		if passwords, err := parsePasswords(text, int(routers)); err == nil && len(passwords) != int(routers) {
			t.Errorf("got %d passwords for %d routers", len(passwords), routers)
		}
	})
}

func TestNoRouterIsLeftWithoutItsPasswordByAccident(t *testing.T) {
	const tooFew = "it lists 1 and --peer-router-ips lists 2"
	for content, want := range map[string]string{
		"b25l":        tooFew,
		"b25l\n":      tooFew,
		"b25l\r\n":    tooFew,
		"b25l\n \n\n": tooFew,
		"\n":          "it is empty",
		// One long password, as base64(1) writes it.
		strings.Repeat("b25l", 19) + "\nb25l\n": "put a comma after each",
	} {
		_, err := readPasswords(saved(t, content), 2)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gave %v, want %q", content, err, want)
		}
	}
	for content, first := range map[string]string{
		"b25l,\n":                                "one",
		strings.Repeat("b25l", 19) + "\nb25l,\n": strings.Repeat("one", 20),
	} {
		got, err := readPasswords(saved(t, content), 2)
		if err != nil || !slices.Equal(got, []model.Password{model.NewPassword(first), {}}) {
			t.Errorf("%.20q gave other passwords, or %v", content, err)
		}
	}
}

func TestPasswordInPlaceOfThePathIsNotQuoted(t *testing.T) {
	_, err := readPasswords("aHVudGVy", 1)
	if err == nil || !strings.Contains(err.Error(), "no such file") || strings.Contains(err.Error(), "aHVu") {
		t.Errorf("got %v", err)
	}
}
