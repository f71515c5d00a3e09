/* This process's way to the recorder: its area of shared memory, and the writing of records there.
 *
 * Nothing here allocates or locks, and no descriptor stays open. Any thread or handler may write. Only in heap mode
 * does a writer wait for room, and only for as long as the recorder lives. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "capture/signal/program.h"
#include "capture/signal/protocol.h"

/* Takes the value of the invitation's variable. False if it isn't one that we understand. */
bool pl_channel_accept(const char *invitation);
const struct pl_invitation *pl_channel_invitation(void);

/* Gives this process an area of its own, in place of one that it inherited. `fill` writes the first records, before
 * the recorder is woken. */
bool pl_channel_open(bool is_fork, void (*fill)(void));
bool pl_channel_is_open(void);
/* False in a child that shares or has copied our memory without fork() telling us. */
bool pl_channel_is_ours(void);
/* Whether a new program would get through from here. */
bool pl_channel_is_reachable(void);
/* Whether the recorder wants threads to wait until their samples are read. */
bool pl_channel_holds(void);
/* Returns once the recorder has read all that was finished before; or false, if it is gone. */
bool pl_channel_flush(void);

struct pl_writer {
    union pl_area *area;
    struct pl_block *first, *last;
    bool is_sample;
};

/* Starts a record from the calling thread. Returns its head, or NULL if there is no room or no recorder. */
struct pl_note_head *pl_writer_begin(struct pl_writer *writer, enum pl_note_kind kind);
/* The same without system calls: all of the head but its kind is zero. */
struct pl_note_head *pl_writer_begin_bare(struct pl_writer *writer, enum pl_note_kind kind);
/* Where the next bytes go, and how many fit; NULL if the area is full. Add what was used to `last->size`. */
uint8_t *pl_writer_room(struct pl_writer *writer, size_t *size);
/* Returns how many bytes fitted. */
size_t pl_writer_add(struct pl_writer *writer, const void *from, size_t size);
/* The same for memory that may be unreadable, or become so. It may add up to the end of the last page. */
size_t pl_writer_add_warily(struct pl_writer *writer, uint64_t proc_addr, size_t size);
/* Reads back what was written, counting from the start of the head. */
void pl_writer_peek(const struct pl_writer *writer, size_t offset, void *into, size_t size);
void pl_writer_finish(struct pl_writer *writer);

/* Writes a record that is only a head, and returns whether it could. */
bool pl_channel_note(enum pl_note_kind kind);
/* Not for handlers. */
void pl_channel_note_obstacle(enum pl_obstacle obstacle, const char *path);
