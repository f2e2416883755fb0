// Recovers from a fault in Go, and then dies of one in C.
package main

// static void doomed(void) { *(volatile int *)24 = 1; }
import "C"

import "fmt"

func main() {
	defer func() {
		fmt.Println(recover())
		C.doomed()
	}()
	var nowhere *int
	*nowhere = 1
}
