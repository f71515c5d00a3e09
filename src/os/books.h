/* The CPU time that a process and its descendants have used, by the kernel's books. Those that have ended count once a
 * member has reaped them. The books are coarse and change while they are read, so there are two bounds: what lies
 * between an earlier "at most" and a later "at least" was surely used. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

uint64_t pl_books_at_most_ns(pid_t pid);
uint64_t pl_books_at_least_ns(pid_t pid);
