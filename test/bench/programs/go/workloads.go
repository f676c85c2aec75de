package main

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

func runCrowd(size int, body func()) {
	var crowd sync.WaitGroup
	crowd.Add(size)
	for i := 0; i < size; i++ {
		go func() {
			body()
			crowd.Done()
		}()
	}
	crowd.Wait()
}

func sumBelow(count int) int { return count * (count - 1) / 2 }

func yield(size int) float64 {
	meter := newMeter(size)
	wasted := 0
	runCrowd(size, func() {
		for meter.next(1) {
			before := meter.total
			runtime.Gosched()
			if meter.total == before {
				wasted++
			}
		}
	})
	check(wasted*10 < meter.total, "a yield lets another routine run")
	return meter.elapsedPerOperation()
}

// Goroutines can be preempted, so these conditions need a real mutex.
func handOff(int) float64 {
	const turnsPerItem = 2
	var lock sync.Mutex
	filled, emptied := sync.NewCond(&lock), sync.NewCond(&lock)
	slot, full, finished, sum := 0, false, false, 0
	meter := newMeter(1)
	lock.Lock()
	go func() {
		lock.Lock()
		for item := 0; meter.next(turnsPerItem); item++ {
			slot, full = item, true
			filled.Signal()
			for full {
				emptied.Wait()
			}
		}
		finished = true
		filled.Signal()
		lock.Unlock()
	}()
	for !finished {
		filled.Wait()
		if full {
			sum += slot
			full = false
			emptied.Signal()
		}
	}
	check(sum == sumBelow(meter.total/turnsPerItem), "every item is handed over once")
	return meter.elapsedPerOperation()
}

func contended(size int) float64 {
	var lock sync.Mutex
	entries := 0
	meter := newMeter(size)
	runCrowd(size, func() {
		for more := true; more; {
			lock.Lock()
			if more = meter.next(1); more {
				before := entries
				runtime.Gosched()
				entries = before + 1
			}
			lock.Unlock()
		}
	})
	check(entries == meter.total, "the lock has one holder at a time")
	return meter.elapsedPerOperation()
}

func streamThrough(channel chan int) float64 {
	meter := newMeter(1)
	go func() {
		for item := 0; meter.next(1); item++ {
			channel <- item
		}
		close(channel)
	}()
	sum := 0
	for item := range channel {
		sum += item
	}
	check(sum == sumBelow(meter.total), "every item arrives once")
	return meter.elapsedPerOperation()
}

func spawnBatch(size int) float64 {
	var crowd sync.WaitGroup
	var runs int64
	body := func() {
		atomic.AddInt64(&runs, 1)
		crowd.Done()
	}
	meter := newMeter(size)
	for meter.next(size) {
		crowd.Add(size)
		for i := 0; i < size; i++ {
			go body()
		}
		crowd.Wait()
	}
	check(int(runs) == meter.total, "every task runs once")
	return meter.elapsedPerOperation()
}

const fanOut = 10

func skynetNode(firstLeaf, leaves int, parent chan<- int) {
	if leaves == 1 {
		parent <- firstLeaf
		return
	}
	children := make(chan int, fanOut)
	share, sum := leaves/fanOut, 0
	for i := 0; i < fanOut; i++ {
		go skynetNode(firstLeaf+i*share, share, children)
	}
	for i := 0; i < fanOut; i++ {
		sum += <-children
	}
	parent <- sum
}

func skynet(size int) float64 {
	debug.SetGCPercent(-1) // Collections would scan every live stack.
	leaves := 1
	for leaves < size {
		leaves *= fanOut
	}
	root := make(chan int)
	meter := newMeter(1)
	for meter.next(leaves) {
		go skynetNode(0, leaves, root)
		check(<-root == sumBelow(leaves), "the root gets the sum of the leaves")
	}
	return meter.elapsedPerOperation()
}

func memory(size int) float64 {
	before := bytesInUse()
	var started sync.WaitGroup
	started.Add(size)
	release := make(chan struct{})
	bystander := func() {
		started.Done()
		<-release
	}
	for i := 0; i < size; i++ {
		go bystander()
	}
	started.Wait()
	figure := float64(bytesInUse()-before) / float64(size)
	check(runtime.NumGoroutine() > size, "the bystanders stay parked")
	close(release)
	return figure
}

func sleepers(size int) float64 {
	const shortest, span = 1000, 19000 // microseconds
	var requested time.Duration
	random := uint64(1)
	start := time.Now()
	meter := newMeter(size)
	runCrowd(size, func() {
		for meter.next(1) {
			random = random*6364136223846793005 + 1
			duration := time.Duration(shortest+(random>>32)*span>>32) * time.Microsecond
			requested += duration
			time.Sleep(duration)
		}
	})
	check(time.Since(start)*time.Duration(size) >= requested, "the sleeps take as long as was asked")
	return meter.cpuPerOperation()
}
