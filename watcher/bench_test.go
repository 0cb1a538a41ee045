package watcher_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
	"github.com/lastrites/lastrites/watcher"
)

// aloneVariable makes the test binary a watcher and nothing else, so that its
// process can be measured. That takes Linux.
const aloneVariable = "LASTRITES_TEST_WATCH_ALONE"

func watchAlone(kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	w, err := watcher.New(watcher.Config{REST: config}, &recording{})
	if err != nil {
		return err
	}
	go func() {
		<-w.Ready()
		fmt.Println("ready")
	}()
	return w.Run(context.Background())
}

// startAlone returns a watcher's process once it is ready.
func startAlone(b *testing.B, cluster *testenv.Cluster) (process procfs.Proc, stop func()) {
	b.Helper()
	cmd := exec.CommandContext(b.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = []string{aloneVariable + "=" + cluster.Kubeconfig}, os.Stderr
	controlplane.DieWithParent(cmd)
	stdout, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(b, err)
	process, err = procfs.NewProc(cmd.Process.Pid)
	require.NoError(b, err)
	return process, func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}

func peakMiB(b *testing.B, process procfs.Proc) float64 {
	b.Helper()
	status, err := process.NewStatus()
	require.NoError(b, err)
	return float64(status.VmHWM) / (1 << 20)
}

func cpuSeconds(b *testing.B, process procfs.Proc) float64 {
	b.Helper()
	stat, err := process.Stat()
	require.NoError(b, err)
	return stat.CPUTime()
}

// An operation is one start, until ready.
func BenchmarkHealthyObjects(b *testing.B) {
	cluster := testenv.OwnCluster(b)
	created := 0
	for _, count := range []int{3_000, 33_000} {
		fill(b, cluster, "default", created, count)
		created = count
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var peak float64
			for b.Loop() {
				process, stop := startAlone(b, cluster)
				peak = max(peak, peakMiB(b, process))
				stop()
			}
			b.ReportMetric(peak, "peak-MiB")
		})
	}
}

func Benchmark300CRDs(b *testing.B) {
	cluster := testenv.OwnCluster(b)
	for i := range 300 {
		cluster.CRD(b, fmt.Sprintf("group%d.example.com", i/10), "v1", fmt.Sprintf("Kind%d", i), fmt.Sprintf("kind%ds", i))
	}
	b.Run("ready", func(b *testing.B) {
		for b.Loop() {
			_, stop := startAlone(b, cluster)
			stop()
		}
	})
	b.Run("idle", func(b *testing.B) {
		process, stop := startAlone(b, cluster)
		defer stop()
		counted := start(b, cluster, watcher.Config{})
		lists := func() int { return len(recorded(counted, &counted.requests, isList)) }
		time.Sleep(5 * time.Second)
		cpu, listed := cpuSeconds(b, process), lists()
		for b.Loop() {
			time.Sleep(65 * time.Second) // Long enough for a bookmark on every watch.
		}
		b.ReportMetric(100*(cpuSeconds(b, process)-cpu)/b.Elapsed().Seconds(), "%core")
		b.ReportMetric(float64(lists()-listed), "lists")
		b.ReportMetric(peakMiB(b, process), "peak-MiB")
	})
}

// stopwatch notes when each deletion is reported.
type stopwatch struct {
	printer
	reported chan time.Time
}

func (s stopwatch) Deleting(watcher.Deletion) { s.reported <- time.Now() }

// The time runs from sending the DELETE, since the report can beat its answer.
func BenchmarkDeleteToReport(b *testing.B) {
	cluster := testenv.OwnCluster(b)
	observer := stopwatch{reported: make(chan time.Time, 1)}
	w, err := watcher.New(watcher.Config{REST: cluster.Config}, observer)
	require.NoError(b, err)
	defer run(b, w)()
	objects := make([]*kube.Object, 1000)
	var delays []time.Duration
	for b.Loop() {
		for i := range objects {
			objects[i] = finalized(b, cluster, configMaps, "default")
		}
		for _, object := range objects {
			sent := time.Now()
			cluster.Delete(b, object)
			delays = append(delays, (<-observer.reported).Sub(sent))
		}
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
}
