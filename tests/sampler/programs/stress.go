// Goroutines on small stacks that grow, are preempted, fault, call C and wait.
package main

// #include <stdlib.h>
// #include <string.h>
// static int in_c(void) {
//     char *volatile block = malloc(1 << 20);
//     memset(block, 1, 1 << 16);
//     free(block);
//     return 1;
// }
import "C"

import (
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

//go:noinline
func deep(depth int) int {
	var filler [64]int
	filler[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return deep(depth-1) + filler[depth%64]
}

func recovered(nowhere *int) (count int) {
	defer func() {
		if recover() != nil {
			count = 1
		}
	}()
	return *nowhere
}

//go:noinline
func spin() {
	for {
	}
}

func main() {
	go spin()
	var total int64
	var group sync.WaitGroup
	for each := 0; each < 200; each++ {
		group.Add(1)
		go func(each int) {
			defer group.Done()
			for turn := 0; turn < 20; turn++ {
				garbage := make([]byte, 10000+each)
				sum := deep(each*10) + recovered(nil) + int(C.in_c()) + len(garbage)
				atomic.AddInt64(&total, int64(sum))
				time.Sleep(time.Millisecond)
			}
		}(each)
	}
	for round := 0; round < 10; round++ {
		runtime.GC()
		fmt.Println(exec.Command("true").Run())
	}
	group.Wait()
	fmt.Println(total)
}
