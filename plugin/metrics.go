package plugin

import (
	"runtime"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/nri-envfile/nri-envfile/internal/rules/fault"
	"github.com/nri-envfile/nri-envfile/internal/rules/notice"
	"github.com/nri-envfile/nri-envfile/internal/version"
)

// metrics holds the plugin's Prometheus metrics. No label has a value that a tenant chooses. Every series
// exists from the start, so that rate() includes the first failure.
type metrics struct {
	registry    *prometheus.Registry
	injections  *prometheus.CounterVec
	successes   prometheus.Counter
	duration    prometheus.Histogram
	connections prometheus.Counter
	connected   prometheus.Gauge
	waiting     prometheus.Gauge
	repeated    prometheus.Counter
	events      *prometheus.CounterVec
}

func newMetrics(s *service) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		injections: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "nri_envfile_injections_total", Help: "Attempts to inject into a container, by result and reason.",
		}, []string{"result", "reason"}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "nri_envfile_injection_duration_seconds",
			Help:    "How long an attempt to inject took. The runtime holds its lock for all of that time.",
			Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5},
		}),
		connections: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "nri_envfile_connections_total", Help: "Times that the plugin has synchronized with the runtime.",
		}),
		connected: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "nri_envfile_connected", Help: "1 while the plugin is synchronized with the runtime.",
		}),
		waiting: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "nri_envfile_registration_waiting", Help: "1 while the plugin waits for a terminating pod to stop before it registers.",
		}),
		repeated: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "nri_envfile_repeated_refusals_total",
			Help: "Refusals repeated without reading the files, because the pod had used up its time under the runtime's lock.",
		}),
		events: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "nri_envfile_events_total", Help: "Events for pods, by whether the API server accepted them.",
		}, []string{"result"}),
	}
	m.events.WithLabelValues("sent")
	m.events.WithLabelValues("lost")
	m.successes = m.injections.WithLabelValues("success", "")
	for _, reason := range fault.Reasons() {
		m.injections.WithLabelValues("error", string(reason))
	}
	m.registry.MustRegister(m.injections, m.duration, m.connections, m.connected, m.waiting, m.repeated, m.events,
		gauge("nri_envfile_hung_reads", "Reads of pods' files that were abandoned and have not returned.",
			func() int { return s.readers.Hung() + s.watcher.Hung() }),
		gauge("nri_envfile_missed_containers", "Containers that run, or will run, without their variables or with a placeholder.",
			func() int { return s.watcher.Count(notice.EnvMissed) }),
		gauge("nri_envfile_outdated_containers", "Containers with onChange whose files now give other variables.",
			func() int { return s.watcher.Count(notice.EnvOutdated) }),
		gauge("nri_envfile_unreadable_containers", "Containers with onChange whose next start would be refused.",
			func() int { return s.watcher.Count(notice.EnvUnreadable) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "nri_envfile_build_info", Help: "Always 1; the labels give the versions.",
			ConstLabels: prometheus.Labels{"version": version.Version, "goversion": runtime.Version()},
		}, func() float64 { return 1 }),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if s.config.Gate {
		registered := func() int {
			if s.gateRegistered.Load() {
				return 1
			}
			return 0
		}
		m.registry.MustRegister(gauge("nri_envfile_gate_registered",
			"1 while the kubelet has registered the gate. Otherwise pods that use the gate can neither start nor terminate.",
			registered))
	}
	return m
}

func gauge(name, help string, count func() int) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(count()) })
}
