package main

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairlead-lb/fairlead/e2e/lab"
)

var allocatorCases = []struct{ services, bits int }{{200, 120}, {200, 64}, {500, 64}, {5000, 64}}

func allocatorSubjects() (subjects []string) {
	for _, c := range allocatorCases {
		subjects = append(subjects, fmt.Sprintf("%d Services, a /%d", c.services, c.bits))
	}
	return subjects
}

func (b *bench) measureAllocator(found *record) error {
	for i, c := range allocatorCases {
		progress("assigning %d addresses", c.services)
		times, bytes, err := b.assign(c.services, c.bits)
		if err != nil {
			return err
		}
		measured := results{eachAssignment: times}
		measured.addBytes(allocatorMemory, bytes)
		found.add(allocatorSubjects()[i], measured)
	}
	return nil
}

// assign gives a pool to Services that wait for one, and times each tenth of the assignments.
func (b *bench) assign(services, bits int) (times sample, memory int, err error) {
	allocator, err := b.StartAllocator()
	if err != nil {
		return nil, 0, err
	}
	pool := fmt.Sprintf(`{apiVersion: fairlead.io/v1alpha1, kind: AddressPool, metadata: {name: bench},
		spec: {addresses: ["2001:db8:b::/%d"]}}`, bits)
	defer func() { err = errors.Join(err, b.removeAllocator(allocator, pool)) }()
	if err := awaitLogged(allocator, "This replica leads", 1); err != nil {
		return nil, 0, err
	}
	if err := lab.Each(services, func(int) error { return b.createUnassigned() }); err != nil {
		return nil, 0, err
	}
	if _, err := b.Cluster.Apply(b.ctx, pool); err != nil {
		return nil, 0, err
	}
	const assigned = "Set a Service's addresses"
	if err := awaitLogged(allocator, assigned, services); err != nil {
		return nil, 0, err
	}
	usage, err := allocator.Usage()
	all, step := lines(allocator, assigned), services/10
	for i := step - 1; i < services; i += step {
		first, last := all[i-step+1].Time, all[i].Time
		times.add(last.Sub(first.Time).Seconds() / float64(step-1))
	}
	return times, usage.AnonymousBytes, err
}

func (b *bench) createUnassigned() error {
	service := b.NewService(corev1.ServiceTypeLoadBalancer, lab.TCP)
	service.Labels = map[string]string{"bench": "allocator"}
	service.Spec.AllocateLoadBalancerNodePorts = new(false)
	service.Spec.IPFamilyPolicy, service.Spec.IPFamilies = nil, []lab.Family{lab.IPv6}
	return b.Cluster.CreateService(b.ctx, service)
}

func stopAllocator(allocator *lab.Process) error {
	if err := allocator.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return allocator.Wait(timeout)
}

// removeAllocator stops the allocator, and deletes its pool and its Services.
func (b *bench) removeAllocator(allocator *lab.Process, pool string) error {
	if err := stopAllocator(allocator); err != nil {
		return err
	}
	if err := b.Cluster.Delete(b.ctx, pool); err != nil {
		return err
	}
	return b.Cluster.Core.RESTClient().Delete().Namespace(metav1.NamespaceDefault).Resource("services").
		Param("labelSelector", "bench=allocator").Timeout(timeout).Do(b.ctx).Error()
}

func awaitLogged(process *lab.Process, text string, count int) error {
	return lab.Eventually(timeout, func() error {
		if got := strings.Count(process.Log(), text); got < count {
			return fmt.Errorf("%d of %d lines say %q", got, count, text)
		}
		return nil
	})
}
