// Writes Go's own profiles into the current folder.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte
var sink uint64

func mix(x uint64) uint64 { return x*6364136223846793005 + x>>7 } // Small enough to be inlined.

//go:noinline
func spin(length time.Duration) {
	for began := time.Now(); time.Since(began) < length; {
		for i := 0; i < 100000; i++ {
			sink = mix(mix(sink) + 1)
		}
	}
}

//go:noinline
func allocate(size int) {
	for i := 0; i < 2000; i++ {
		block := make([]byte, size)
		if kept = append(kept, block); i%2 == 0 {
			kept[len(kept)-1] = nil
		}
	}
}

func contend() {
	var lock sync.Mutex
	lock.Lock()
	go func() {
		time.Sleep(20 * time.Millisecond)
		lock.Unlock()
	}()
	lock.Lock()
}

func create(name string) *os.File {
	file, err := os.Create(name)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 16 << 10
	runtime.SetBlockProfileRate(1)
	pprof.StartCPUProfile(create("cpu"))
	for _, tenant := range []string{"north", "south"} {
		pprof.Do(context.Background(), pprof.Labels("tenant", tenant), func(context.Context) { spin(300 * time.Millisecond) })
	}
	pprof.StopCPUProfile()
	allocate(512)
	allocate(4096)
	contend()
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "block"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
		pprof.Lookup(name).WriteTo(create(name+".txt"), 1)
	}
}
