// Goroutines that allocate in C, preemption, a fault that becomes a panic, signals and children.
package main

// #include <stdlib.h>
import "C"

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"syscall"
)

func churn(results chan<- int) {
	// The thread ends with the goroutine.
	runtime.LockOSThread()
	total := 0
	for id := 0; id < 100000; id++ {
		name := fmt.Sprint("item-", id)
		C.free(C.CBytes([]byte(name)))
		total += len(name)
	}
	results <- total
}

func fault(pointer *int) (problem interface{}) {
	defer func() { problem = recover() }()
	return *pointer
}

func main() {
	fmt.Println("own profiler", pprof.StartCPUProfile(io.Discard))
	results := make(chan int)
	for i := 0; i < 8; i++ {
		go churn(results)
	}
	for i := 0; i < 8; i++ {
		fmt.Println("worker", <-results)
	}
	pprof.StopCPUProfile()
	// Only a signal can stop this for a collection.
	go func() {
		for {
		}
	}()
	runtime.GC()
	fmt.Println("fault", fault(nil))
	arrivals := make(chan os.Signal, 1)
	signal.Notify(arrivals, syscall.SIGWINCH)
	syscall.Kill(os.Getpid(), syscall.SIGWINCH)
	fmt.Println("signal", <-arrivals)
	child := exec.Command("/usr/bin/env")
	child.Env, child.Stdout = []string{"ONLY=this"}, os.Stdout
	fmt.Println("child", child.Run())
	fmt.Println("killed", exec.Command("sh", "-c", "kill -TERM $$").Run())
}
