/* What the preloaded libraries, of the signal engine and of heap mode, and the recorder say to each other.
 *
 * The recorder puts a pl_invitation in the command's environment. Each process makes an area of shared memory, and
 * sends its descriptor with a pl_hello to the recorder's socket. From then on it only writes records to the area. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/ucontext.h>
#include <sys/un.h>

#define PL_PRELOAD_NAME "libplateau-preload.so"
#define PL_INVITATION_VARIABLE "PLATEAU_RECORDER"
#define PL_HEAP_PRELOAD_NAME "libplateau-heap.so"
#define PL_HEAP_INVITATION_VARIABLE "PLATEAU_HEAP_RECORDER"

enum {
    PL_PROTOCOL_VERSION = 3,
    PL_NOTE_NAME_SIZE = 16,
    PL_SEGMENT_LIMIT = 3,

    PL_BLOCK_SIZE = 4 << 10,
    PL_BLOCK_COUNT = 8 << 10,
    PL_BLOCKS_IN_WORD = 64,
};

/* In the environment as hexadecimal bytes. */
struct pl_invitation {
    uint32_t version;
    uint32_t uid; /* The recorder's. */
    uint64_t door;
    uint64_t secret;    /* Any user can see the socket, but not the environment. */
    uint64_t period_ns; /* CPU time for each sample: a kernel tick, or longer. */
    uint64_t tick_ns;
    uint64_t heap_interval; /* In place of those two: the mean bytes between samples. 1 is every allocation. */
};

/* An abstract address: it is reached from any root folder, and vanishes with the recorder. Returns its size. */
static inline socklen_t pl_door_address(uint64_t door, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){AF_UNIX, "\0plateau-"};
    size_t size = sizeof("\0plateau-") - 1;
    for (int shift = 60; shift >= 0; shift -= 4)
        out->sun_path[size++] = "0123456789abcdef"[door >> shift & 15];
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
}

/* Ids here and in records are those of the sender's PID namespace. */
struct pl_hello {
    uint64_t secret;
    int32_t pid, parent_pid;
    uint64_t is_fork; /* Otherwise it has just run a new program. */
};

/* A record is a chain of blocks. Writers take the lowest free ones, so the pages in use are only as many as the
 * recorder is behind. A writer that is kept from the CPU holds up nobody, as it would in a ring. */
struct pl_block {
    uint32_t next;    /* The record goes on there; 0 at its end. */
    uint32_t earlier; /* In a record's first block: the record that was finished before it, or 0. */
    uint64_t size;
    uint8_t data[PL_BLOCK_SIZE - 16];
};

union pl_area {
    struct {
        atomic_uint newest; /* The last record that was finished. The recorder takes the whole list at once. */
        atomic_uint closed; /* Nobody reads any more. */
        atomic_uint lost;   /* Samples that found no room. */
        /* In heap mode nothing may be lost, so writers wait for the recorder. */
        atomic_uint drains_begun, drains_done; /* The second is a futex. */
        atomic_uint waiters;
        atomic_uint knocked; /* Since the last drain began, a writer has woken the recorder at its socket. */
        atomic_uint holds;   /* A thread is to wait until its sample is read: its frames are on the heap. */
        _Atomic uint64_t used[PL_BLOCK_COUNT / PL_BLOCKS_IN_WORD]; /* Writers set bits, and the recorder clears them. */
    };
    struct pl_block blocks[PL_BLOCK_COUNT]; /* The fields above take the place of the first. */
};

enum pl_note_kind {
    PL_NOTE_STARTED = 1,
    PL_NOTE_ENDED,
    PL_NOTE_EXITING,   /* The process is about to end. */
    PL_NOTE_SAMPLE,    /* A pl_sample_head follows, and then the bytes of its segments. */
    PL_NOTE_MAPPINGS,  /* The text of /proc/self/maps follows. */
    PL_NOTE_OBSTACLE,  /* A byte with a pl_obstacle follows, and then the path of a program that won't be sampled. */
    PL_NOTE_ALLOCATED, /* A pl_allocation_head follows, and then all that follows the head of a sample. */
    PL_NOTE_FREED,     /* The 8 bytes of a block's address follow. Written before the allocator can use it again. */
    PL_NOTE_KEPT,      /* Likewise, for the block that this thread has just called freed: realloc() has failed. */
};

/* How every record begins. */
struct pl_note_head {
    uint32_t kind;
    int32_t pid, tid;
    uint32_t span_us; /* For a sample: about how much CPU time it stands for. */
    uint64_t time_ns;
    uint64_t cpu_ns; /* The thread's clock. */
    char name[PL_NOTE_NAME_SIZE];
};

struct pl_sample_head {
    gregset_t registers; /* That much of the start of the mcontext_t. */
    uint64_t in_syscall;
    /* The first is the stack in use. Others are those that it was entered from. */
    struct pl_segment {
        uint64_t proc_addr, size;
    } segments[PL_SEGMENT_LIMIT];
};

struct pl_allocation_head {
    uint64_t proc_addr, size;
    uint64_t is_held; /* The thread waits until this is read. */
};
