// Prints the addresses of calls, as probe.c does. The program must not be position-independent.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func probe(label string) {
	var callers [1]uintptr

	runtime.Callers(2, callers[:])
	fmt.Printf("%s=%x\n", label, callers[0]-1)
}

// Inlined, and named like the clone of a C function.
func cold() {
	probe("inlined") /* in cold */
}

//go:noinline
func outer() {
	cold()
	probe("outer") /* in outer */
}

func main() {
	outer()
}
