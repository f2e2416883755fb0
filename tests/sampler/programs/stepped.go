// What stepper.c steps through. No function checks its stack, so the scheduler stays out of it.
package main

import (
	"runtime"
	"syscall"
)

var sink int

func init() { runtime.LockOSThread() }

//go:noinline
//go:nosplit
func leaf(value int) int { return value * 3 }

//go:noinline
//go:nosplit
func middle(value int) int {
	var locals [20]int
	locals[value%20] = leaf(value)
	return leaf(locals[sink%20]) + value
}

//go:noinline
//go:nosplit
func mark(self uintptr) {
	syscall.RawSyscall(syscall.SYS_TGKILL, self, self, uintptr(syscall.SIGUSR2))
}

//go:noinline
//go:nosplit
func marked(self uintptr) {
	mark(self)
	sink = middle(1) + middle(2)
	mark(self)
}

func main() { marked(uintptr(syscall.Getpid())) }
