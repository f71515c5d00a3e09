// Computes in C, which runs on another stack than the goroutine's.
package main

/*
#include <time.h>
static __attribute__((noinline)) void in_c(void)
{
	while (clock() < CLOCKS_PER_SEC / 2)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}
*/
import "C"

func main() {
	C.in_c()
}
