package metallb

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairlead-lb/fairlead/internal/api"
)

// passwordSecrets returns each peer's Secret in Fairlead's namespace, and says how to make it.
func (c *converter) passwordSecrets() map[string]*api.SecretKey {
	const create = "kubectl -n fairlead-system create secret generic %s --from-file=password=/dev/stdin"
	taken := takenNames{}
	secrets := map[string]*api.SecretKey{}
	for _, peer := range c.peers {
		name := peer.spec.PasswordSecret.Name
		switch {
		case name == "":
			continue
		case bool(peer.spec.Password):
			peer.fail("spec", "give only one of password and passwordSecret")
		case len(validation.IsDNS1123Subdomain(name)) > 0:
			peer.fail("spec.passwordSecret.name", "give a Secret's name")
		case !taken[name]:
			peer.askToRun("spec.passwordSecret", "copy the Secret to Fairlead's namespace:", fmt.Sprintf(
				"kubectl -n %s get secret %s -o jsonpath='{.data.password}' | base64 -d | "+create,
				c.namespace, name, name))
		}
		if namespace := peer.spec.PasswordSecret.Namespace; namespace != "" && namespace != c.namespace {
			peer.drop("spec.passwordSecret.namespace", "the Secret is taken to be in %s, where MetalLB looks; "+
				"if it is in %s, copy it from there", c.namespace, plain(namespace))
		}
		taken[name] = true
		secrets[peer.name] = &api.SecretKey{Name: name}
	}
	for _, peer := range c.peers {
		if peer.spec.Password {
			name := taken.take(peer.name, "-bgp-password")
			peer.askToRun("spec.password", "Fairlead takes a password only from a Secret; make that:", fmt.Sprintf(
				"kubectl -n %s get bgppeers.metallb.io %s -o jsonpath='{.spec.password}' | "+create,
				c.namespace, peer.name, name))
			secrets[peer.name] = &api.SecretKey{Name: name}
		}
	}
	return secrets
}
