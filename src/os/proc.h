/* Facts about processes, from /proc. A process can vanish at any time, so failure is ordinary here. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/vec.h"

enum {
    PL_THREAD_NAME_SIZE = 16
};

/* Opens /proc/TID/task/TID/NAME for reading, or returns -1. */
int pl_proc_open(pid_t tid, const char *name);

/* Replaces the contents of `out` with the whole file. */
bool pl_proc_read_path(const char *path, struct pl_buffer *out);
bool pl_proc_read(pid_t tid, const char *name, struct pl_buffer *out);
bool pl_proc_read_rest(int fd, struct pl_buffer *out);

/* What follows "FIELD:" on any line but the first of a file such as `status`, or NULL. */
const char *pl_proc_field(struct pl_buffer *status, const char *field);
/* The same, after reading the thread's own into `status`. */
const char *pl_proc_status_text(pid_t tid, const char *field, struct pl_buffer *status);

/* A number in the text of a `stat` file, by its place in proc(5); or 0. */
uint64_t pl_proc_stat_field(const char *stat, unsigned number);
uint64_t pl_proc_ticks_ns(uint64_t ticks); /* Its times are in ticks. */
/* An entry of a 64-bit process's auxiliary vector, or 0. */
uint64_t pl_proc_auxiliary(pid_t pid, uint64_t type);

/* The number in /proc/sys/kernel/NAME, or `fallback`. */
long pl_proc_setting(const char *name, long fallback);
/* A number from the thread's status file, such as "Tgid", or -1. */
long pl_proc_status(pid_t tid, const char *field);
pid_t pl_proc_inner_id(pid_t tid);         /* The id that it knows itself by, or `tid` if it is gone. */
uint64_t pl_proc_start_unix_ns(pid_t pid); /* 0 if it is gone. */
bool pl_proc_thread_name(pid_t tid, char name[PL_THREAD_NAME_SIZE]);
bool pl_proc_catches(pid_t tid, int signal); /* Whether it has a handler. */
char pl_proc_state(pid_t tid);               /* The letter that ps shows; X if it is gone. */
bool pl_proc_is_thread_alive(pid_t tid);
bool pl_proc_is_alive(pid_t pid); /* Whether any of its threads is. */
/* Its arguments, with spaces between. The caller owns the result. */
char *pl_proc_command_line(pid_t pid);

/* Whether we are in such a namespace other than the machine's first. */
bool pl_proc_in_pid_namespace(void);
bool pl_proc_in_user_namespace(void);

/* Appends the process's threads. */
void pl_proc_threads(pid_t pid, pl_ids *tids);
/* Appends those of every process. */
void pl_proc_all_threads(pl_ids *tids);
/* Appends `pid` and then its descendants, leaving out this process. */
void pl_proc_family(pid_t pid, pl_ids *pids);
