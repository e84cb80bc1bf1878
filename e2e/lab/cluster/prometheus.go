package cluster

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

// prometheusObject selects every PodMonitor and rule. It has no Pod, since Prometheus runs beside the control plane.
// The Operator writes only the settings that the version knows, so this is the oldest that package tools fetches.
const prometheusObject = `
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: lab, namespace: default}
spec:
  version: v2.34.0
  replicas: 0
  scrapeInterval: 10s
  evaluationInterval: 5s
  podMonitorSelector: {}
  podMonitorNamespaceSelector: {}
  ruleSelector: {}
  ruleNamespaceSelector: {}
`

// PrometheusFiles is a configuration and its rules.
type PrometheusFiles struct {
	Config string
	// Rules has the text of each file by the path that Config gives it, below /etc/prometheus.
	Rules map[string]string
}

// StartPrometheusOperator installs its CRDs, and runs it beside the control plane.
// It needs tools.Cache.PrometheusOperator.
func (c *Cluster) StartPrometheusOperator(ctx context.Context) error {
	crds := "--filename=" + Cache().PrometheusOperatorCRDs()
	if err := c.run(ctx, "kubectl", "create", crds); err != nil {
		return err
	}
	if err := c.run(ctx, "kubectl", "wait", "--for=condition=Established", "--timeout=5m", crds); err != nil {
		return err
	}
	if err := c.Apply(ctx, prometheusObject); err != nil {
		return err
	}
	return c.serve("prometheus-operator", "env", "KUBECONFIG="+c.Kubeconfig(),
		"prometheus-operator", "--web.listen-address=127.0.0.1:8080")
}

// OperatorsFiles returns what the Operator has written for Prometheus, once that has a PodMonitor and a rule.
func (c *Cluster) OperatorsFiles(ctx context.Context) (PrometheusFiles, error) {
	secret, err := c.Core.Secrets("default").Get(ctx, "prometheus-lab", metav1.GetOptions{})
	if err != nil {
		return PrometheusFiles{}, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(secret.Data["prometheus.yaml.gz"]))
	if err != nil {
		return PrometheusFiles{}, err
	}
	config, err := io.ReadAll(unzipped)
	if err != nil {
		return PrometheusFiles{}, err
	}
	// In a Pod, the Operator's sidecar fills these in.
	variables := strings.NewReplacer("$(SHARD)", "0", "$(POD_NAME)", "prometheus-lab-0")
	files := PrometheusFiles{Config: variables.Replace(string(config)), Rules: map[string]string{}}

	configMaps, err := c.Core.ConfigMaps("default").List(ctx, metav1.ListOptions{LabelSelector: "prometheus-name=lab"})
	if err != nil {
		return PrometheusFiles{}, err
	}
	for _, configMap := range configMaps.Items {
		for key, text := range configMap.Data {
			files.Rules["rules/"+configMap.Name+"/"+key] = text
		}
	}
	if !strings.Contains(files.Config, "job_name: podMonitor/") || len(files.Rules) == 0 {
		return PrometheusFiles{}, errors.New("the Operator has not taken both a PodMonitor and a PrometheusRule")
	}
	return files, nil
}

var podDiscovery = regexp.MustCompile(`(?m)^( *)- role: pod$`)

// StartPrometheus runs one beside the control plane, at a port of the loopback. It needs tools.Cache.Prometheus.
func (c *Cluster) StartPrometheus(ctx context.Context, port uint16, files PrometheusFiles) (prometheus.API, error) {
	name := fmt.Sprint("prometheus-", port)
	// These two changes stand in for a Pod's mounts and its ServiceAccount.
	config := strings.ReplaceAll(files.Config, "/etc/prometheus", c.Path(name))
	config = podDiscovery.ReplaceAllString(config, "${0}\n${1}  kubeconfig_file: "+c.Kubeconfig())
	err := writeFile(c.Path(name, "prometheus.yaml"), []byte(config), 0o644)
	for path, text := range files.Rules {
		err = errors.Join(err, writeFile(c.Path(name, path), []byte(text), 0o644))
	}
	if err != nil {
		return nil, err
	}
	address := fmt.Sprint("127.0.0.1:", port)
	err = c.serve(name, "prometheus",
		"--config.file="+c.Path(name, "prometheus.yaml"),
		"--storage.tsdb.path="+c.Path(name, "data"),
		"--web.listen-address="+address)
	if err != nil {
		return nil, err
	}
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	if err != nil {
		return nil, err
	}
	server := prometheus.NewAPI(client)
	err = lab.Eventually(time.Minute, func() error {
		_, err := server.Config(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%w; see %s", err, c.Path(name+".log"))
	}
	return server, nil
}
