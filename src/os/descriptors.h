/* What another process's open files are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

enum pl_descriptor_kind {
    PL_DESCRIPTOR_OTHER,
    PL_DESCRIPTOR_STREAM,  /* A pipe, a terminal or a stream socket: bytes without boundaries. */
    PL_DESCRIPTOR_ENDLESS, /* /dev/zero, /dev/urandom and their kin. */
};

enum pl_descriptor_kind pl_descriptor_kind(pid_t tid, int fd);
bool pl_descriptor_blocks(pid_t tid, int fd);

/* What a thread waits for, when it waits on a descriptor. */
enum pl_descriptor_source {
    PL_SOURCE_OTHER,
    PL_SOURCE_FILE,
    PL_SOURCE_SOCKET,
    PL_SOURCE_PIPE, /* Also a terminal, or an eventfd. */
    PL_SOURCE_TIMER,
    PL_SOURCE_PROCESS,
};

/* Never blocks, even on a file whose server doesn't answer. */
enum pl_descriptor_source pl_descriptor_source(pid_t tid, int fd);
/* Appends the descriptors that an epoll instance watches. */
bool pl_descriptor_epoll_members(pid_t tid, int fd, pl_ids *members);

/* A socket's SO_RCVTIMEO or SO_SNDTIMEO. PL_NEVER if it has none, or if we may not ask. */
uint64_t pl_descriptor_timeout_ns(pid_t pid, int fd, int option);

/* A descriptor that becomes readable when the process has ended, or -1. */
int pl_descriptor_of_process(pid_t pid);

/* Whether this process is at its limit, or so near it that opening a file may have failed. */
bool pl_descriptors_are_short(void);
/* Lets this process open as many files as it is allowed. */
void pl_descriptors_raise_limit(void);
