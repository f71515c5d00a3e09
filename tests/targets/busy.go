// Computes, allocates enough to keep the collector busy, reads the clock, and grows its stacks.
package main

import (
	"sync"
	"syscall"
	"time"
)

type node struct{ left, right *node }

func build(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{build(depth - 1), build(depth - 1)}
}

func mix(value uint64) uint64 {
	return value * value * value % 1000003 // LINE: mix
}

//go:noinline
func compute() (value uint64) {
	for i := uint64(0); i < 300000; i++ {
		value = mix(value + i) // LINE: inlined call
	}
	return value
}

func used() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func work() {
	for used() < time.Second {
		compute()
		build(15)
		for i := 0; i < 5000; i++ {
			time.Now()
		}
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			work()
		}()
	}
	group.Wait()
}
