// A Go program without cgo, which is statically linked.
package main

import (
	"fmt"
	"syscall"
)

func cpuMs() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
}

//go:noinline
func compute(ms int64) (value uint64) {
	for cpuMs() < ms {
		for turn := 0; turn < 1000000; turn++ {
			value = value*31 + 7
		}
	}
	return
}

//go:noinline
func worker(done chan uint64) {
	done <- compute(600)
}

func main() {
	done := make(chan uint64)
	go worker(done)
	<-done
	fmt.Println("done")
}
