/* Go programs. Unless they use cgo, they create their threads without libc, and we have to search for those. */
#pragma once

#include <stdbool.h>

/* Starts to search from time to time, if this is such a program. */
void pl_go_start(void);
/* The program has created a thread through libc, or this is a child of fork(). */
void pl_go_stop_searching(void);

/* These are safe in a handler. */
bool pl_go_is_present(void);
void pl_go_search(void);
