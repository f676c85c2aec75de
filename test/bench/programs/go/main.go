// The workloads on Go, on one processor. Each does what its namesake in ../../workloads does, and the
// command line and the meter are those of ../../harness.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
)

var workloads = map[string]func(size int) float64{
	"yield":        yield,
	"hand_off":     handOff,
	"mutex":        contended,
	"rendezvous":   func(int) float64 { return streamThrough(make(chan int)) },
	"buffered":     func(size int) float64 { return streamThrough(make(chan int, size)) },
	"select":       selectAmong,
	"spawn_singly": func(int) float64 { return spawnBatch(1) },
	"spawn_batch":  spawnBatch,
	"skynet":       skynet,
	"memory":       memory,
	"sleepers":     sleepers,
}

func main() {
	runtime.GOMAXPROCS(1)
	if len(os.Args) == 2 && os.Args[1] == "--list" {
		for name := range workloads {
			fmt.Println(name)
		}
		return
	}
	if len(os.Args) == 3 {
		size, err := strconv.Atoi(os.Args[2])
		if workload := workloads[os.Args[1]]; workload != nil && err == nil && size > 0 {
			fmt.Println(workload(size))
			return
		}
	}
	badArguments("give a workload and a size of 1 or more; --list names the workloads")
}

func badArguments(advice string) {
	fmt.Fprintln(os.Stderr, advice)
	os.Exit(2)
}

func check(kept bool, promise string) {
	if !kept {
		fmt.Fprintln(os.Stderr, "wrong result: expected that", promise)
		os.Exit(1)
	}
}
