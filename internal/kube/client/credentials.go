package client

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// LoadConfig finds the API server and the credentials: in the kubeconfig if one
// is named, or else in the Pod. master, if set, replaces only the address, so a
// Pod's token goes on rotating.
func LoadConfig(kubeconfig, master string) (*rest.Config, error) {
	if kubeconfig != "" {
		config, err := clientcmd.BuildConfigFromFlags(master, kubeconfig)
		if err != nil {
			return nil, fmt.Errorf("--kubeconfig: %w; name a readable kubeconfig file, "+
				"or in a Pod drop the flag and set --master", err)
		}
		return config, nil
	}
	config, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("no credentials for the API server: outside a Pod, pass --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("no credentials for the API server: %w; "+
			"mount the ServiceAccount token or pass --kubeconfig", err)
	}
	if master != "" {
		config.Host = master
	}
	return config, nil
}

// LoadUserConfig finds the API server as kubectl does.
func LoadUserConfig(kubeconfig, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("found no kubeconfig; set $%s or --kubeconfig", clientcmd.RecommendedConfigPathEnvVar)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; check --kubeconfig and --context", err)
	}
	return config, nil
}
