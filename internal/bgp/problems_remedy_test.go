package bgp

import (
	"os"
	"testing"

	"github.com/fairlead-lb/fairlead/internal/expect"
	"github.com/fairlead-lb/fairlead/internal/model"
)

func TestRemedyNamesTheSettingToChange(t *testing.T) {
	signed := model.Session{Password: model.NewPassword("secret")}
	expect.Says(t, explainDialError(signed, os.ErrDeadlineExceeded),
		"the password is wrong", "passwordSecret", "--peer-router-passwords-file")

	why, _ := explainFailedOpen(model.Session{}, &notification{errorCode: badPeerAS})
	expect.Says(t, why, "the router has another AS number", "spec.asn", "--peer-router-asns")
}
