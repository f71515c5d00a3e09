/* The functions that this library stands in front of. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

#define PL_EXPORT __attribute__((visibility("default")))

#define PL_REPLACED(X) \
    X(_exit) \
    X(clock_gettime) \
    X(dlclose) \
    X(execve) \
    X(execvpe) \
    X(fexecve) \
    X(gettimeofday) \
    X(popen) \
    X(posix_spawn) \
    X(posix_spawnp) \
    X(pthread_cancel) \
    X(pthread_create) \
    X(syscall) \
    X(system) \
    X(thrd_create)

#define PL_NEXT_FIELD(name) __typeof__(name) *name;
extern struct pl_next {
    PL_REPLACED(PL_NEXT_FIELD)
} pl_next;

/* A sanitizer's, which then takes the place of ours; or NULL. */
extern __attribute__((visibility("hidden"))) void *pl_next_vfork;

/* Looks them all up, since that can't be done after vfork() or in a signal handler. */
void pl_next_find_all(void);

/* Others' constructors may call before ours has run. */
#define PL_NEXT(name) (pl_next.name ? pl_next.name : (__typeof__(name) *)dlsym(RTLD_NEXT, #name))
