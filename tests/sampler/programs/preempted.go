// The collector must stop loops that make no calls, which Go does by sending SIGURG.
package main

// static void in_c(void) { for (volatile long turn = 0; turn < 200000000; turn++); }
import "C"

import (
	"fmt"
	"os/exec"
	"runtime"
	"time"
)

//go:noinline
func spin() {
	for {
	}
}

func main() {
	go spin()
	for round := 0; round < 30; round++ {
		runtime.GC()
	}
	C.in_c()
	// Go exits past libc, so only what has been written by then is kept.
	time.Sleep(time.Second)
	fmt.Println(exec.Command("true").Run())
}
