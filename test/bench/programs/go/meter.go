package main

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The lengths of the warm-up and of the timed pass.
var passLengths = [...]time.Duration{40 * time.Millisecond, 100 * time.Millisecond}

type reading struct {
	wall       time.Time
	cpu        int64
	operations int
}

// A meter drives a loop through both passes. Goroutines share it without a lock, which would show in the
// figures. There is one processor, and no exact check rests on a count that a preemption could spoil.
type meter struct {
	total, nextCheckpoint, leastOperations, pass int
	start, end                                   reading
}

func newMeter(participants int) *meter {
	m := &meter{leastOperations: 2 * participants}
	m.end = m.read()
	return m
}

func (m *meter) next(operations int) bool {
	if m.total >= m.nextCheckpoint && !m.checkpoint() {
		return false
	}
	m.total += operations
	return true
}

func (m *meter) checkpoint() bool {
	if pass := m.pass; pass < len(passLengths) && m.total-m.end.operations >= m.leastOperations &&
		time.Since(m.end.wall) >= passLengths[pass] {
		m.pass = pass + 1
		m.start, m.end = m.end, m.read()
	}
	if m.pass >= len(passLengths) {
		return false
	}
	m.nextCheckpoint = m.total + m.total/16 + 1
	return true
}

func (m *meter) read() reading {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil, "the CPU time can be read")
	return reading{time.Now(), usage.Utime.Nano() + usage.Stime.Nano(), m.total}
}

func (m *meter) elapsedPerOperation() float64 {
	return m.perOperation(m.end.wall.Sub(m.start.wall).Nanoseconds())
}

func (m *meter) cpuPerOperation() float64 { return m.perOperation(m.end.cpu - m.start.cpu) }

func (m *meter) perOperation(nanoseconds int64) float64 {
	return float64(nanoseconds) / float64(m.end.operations-m.start.operations)
}

// bytesInUse is the process's resident memory plus its page tables.
func bytesInUse() int {
	status, err := os.ReadFile("/proc/self/status")
	check(err == nil, "the process's status can be read")
	kibibytes := 0
	words := strings.Fields(string(status))
	for i, word := range words {
		if word == "VmRSS:" || word == "VmPTE:" {
			value, _ := strconv.Atoi(words[i+1])
			kibibytes += value
		}
	}
	return kibibytes * 1024
}
