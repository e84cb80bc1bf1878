package model

import (
	"net/netip"
	"reflect"
	"testing"
)

// fullFrontend has an item in every list and a detour, so that a walk reaches every field.
func fullFrontend() *Frontend {
	plain := func() *Frontend {
		return &Frontend{Sources: Sources{Ranges: Prefixes{{}}}, Backends: Backends{{}}}
	}
	f := plain()
	f.Detour = plain()
	return f
}

// changeEach changes each part of v in turn, calls check with that part's path, and puts it back.
func changeEach(t *testing.T, path string, v reflect.Value, check func(path string)) {
	t.Helper()
	try := func(other any) {
		old := v.Interface()
		v.Set(reflect.ValueOf(other).Convert(v.Type()))
		check(path)
		v.Set(reflect.ValueOf(old))
	}
	switch {
	case v.Type() == reflect.TypeFor[PackedAddrPort]():
		try(Pack(netip.MustParseAddrPort("192.0.2.1:80")))
	case v.Type() == reflect.TypeFor[netip.Addr]():
		try(netip.MustParseAddr("192.0.2.1"))
	case v.Type() == reflect.TypeFor[netip.Prefix]():
		try(netip.MustParsePrefix("192.0.2.0/24"))
	case v.Kind() == reflect.Bool:
		try(true)
	case v.Kind() == reflect.String:
		try("other")
	case v.CanInt(), v.CanUint():
		try(1)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			changeEach(t, path+"."+v.Type().Field(i).Name, v.Field(i), check)
		}
	case v.Kind() == reflect.Slice && v.Len() > 0:
		try(reflect.Zero(v.Type()).Interface())
		changeEach(t, path+"[0]", v.Index(0), check)
	case v.Kind() == reflect.Pointer && !v.IsNil():
		try(reflect.Zero(v.Type()).Interface())
		changeEach(t, path, v.Elem(), check)
	case path == "Frontend.Detour.Detour": // the walk has to end
		try(&Frontend{})
	default:
		t.Errorf("%s cannot be changed; give it a value in fullFrontend, or a case in changeEach", path)
	}
}

// A change that Equal misses never reaches the kernel.
func TestFrontendEqualNoticesAChangeInEveryField(t *testing.T) {
	original, changed := fullFrontend(), fullFrontend()
	changeEach(t, "Frontend", reflect.ValueOf(changed).Elem(), func(path string) {
		if original.Equal(changed) || changed.Equal(original) {
			t.Errorf("a change of %s is not noticed", path)
		}
	})
	if !original.Equal(changed) {
		t.Error("two frontends with the same fields differ")
	}
}
