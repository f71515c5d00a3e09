#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "kernel.h"

enum {
    WORD_COUNT = PL_BLOCK_COUNT / PL_BLOCKS_IN_WORD,
    SAMPLE_WORD_COUNT = WORD_COUNT * 3 / 4, /* Samples mustn't crowd out the records that give them meaning. */
    SUSPICIOUS_WORD = 4,                    /* With a backlog this long, ask whether the recorder is still there. */
    PATIENT_WORD_COUNT = WORD_COUNT / 2,    /* Records that are begun must find room to be finished. */
    DRAINS_FOR_A_LONG_RECORD = 16,          /* Several may be waiting for each other's blocks. */
    NAP_NS = 100000000,
    SILENCE_NS = 1000000000,
};

static struct pl_invitation invitation;
static union pl_area *area;
static pid_t owner;
static pid_t recorder; /* 0 if it is outside our PID namespace. */

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool pl_channel_accept(const char *text)
{
    uint8_t *bytes = (uint8_t *)&invitation;
    for (size_t i = 0; i < 2 * sizeof(invitation); i++) {
        int value = digit_value(*text++);
        if (value < 0)
            return false;
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | value);
    }
    return !*text && invitation.version == PL_PROTOCOL_VERSION &&
           (invitation.heap_interval || (invitation.period_ns && invitation.tick_ns));
}

const struct pl_invitation *pl_channel_invitation(void)
{
    return &invitation;
}

/* Returns a socket, or a negative error number. Once the recorder is gone anyone may take its address, and stacks can
 * hold secrets. */
static long connect_to_recorder(struct ucred *peer)
{
    struct sockaddr_un address;
    socklen_t address_size = pl_door_address(invitation.door, &address), peer_size = sizeof(*peer);
    long fd = PL_SYSCALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return fd;
    long failure = PL_SYSCALL(connect, fd, &address, address_size);
    if (!failure && !PL_SYSCALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, peer, &peer_size) &&
        (peer->uid == invitation.uid || peer->uid == PL_SYSCALL(geteuid)))
        return fd;
    PL_SYSCALL(close, fd);
    return failure ? failure : -EPERM;
}

/* That wakes the recorder. Returns 0, or a negative error number. */
static long knock(void)
{
    struct ucred peer = {0};
    long fd = connect_to_recorder(&peer);
    return fd < 0 ? fd : PL_SYSCALL(close, fd);
}

bool pl_channel_is_reachable(void)
{
    return !knock();
}

static void wake_recorder(union pl_area *ours)
{
    if (!ours->knocked && !atomic_exchange(&ours->knocked, true))
        knock();
}

/* One that is stopped, or kept from the CPU, still has its socket. One that is dead may still have its id. */
static bool recorder_listens(void)
{
    long failure = knock();
    return !failure || failure == -EAGAIN;
}

bool pl_channel_flush(void)
{
    union pl_area *ours = area;
    if (!ours)
        return false;
    unsigned begun = ours->drains_begun, done;
    uint64_t heard_ns = pl_kernel_clock_ns(CLOCK_MONOTONIC);
    ours->waiters++;
    wake_recorder(ours);
    while (!ours->closed && (int)((done = ours->drains_done) - begun) <= 0) {
        PL_SYSCALL(futex, &ours->drains_done, FUTEX_WAIT, done, &(struct timespec){.tv_nsec = NAP_NS});
        if (done != ours->drains_done || pl_kernel_clock_ns(CLOCK_MONOTONIC) - heard_ns < SILENCE_NS)
            continue;
        ours->closed |= !recorder_listens();
        heard_ns = pl_kernel_clock_ns(CLOCK_MONOTONIC);
    }
    ours->waiters--;
    return !ours->closed;
}

bool pl_channel_holds(void)
{
    return area && area->holds;
}

/* Returns the descriptor of what it has mapped, or -1. */
static long map_area(void)
{
    struct rlimit limit = {0}; /* To exceed it would raise SIGXFSZ. */
    if (PL_SYSCALL(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) || limit.rlim_cur < sizeof(*area))
        return -1;
    long fd = PL_SYSCALL(memfd_create, "plateau", MFD_CLOEXEC | MFD_ALLOW_SEALING), address = -1;
    if (fd < 0)
        return -1;
    if (!PL_SYSCALL(ftruncate, fd, sizeof(*area)) && !PL_SYSCALL(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK))
        address = PL_SYSCALL(mmap, NULL, sizeof(*area), PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    if (address < 0) {
        PL_SYSCALL(close, fd);
        return -1;
    }
    PL_SYSCALL(madvise, address, sizeof(*area), MADV_DONTDUMP);
    union pl_area *fresh = (union pl_area *)address;
    fresh->used[0] = 1;
    area = fresh;
    return fd;
}

static void unmap_area(void)
{
    union pl_area *old = area;
    area = NULL;
    if (old)
        PL_SYSCALL(munmap, old, sizeof(*old));
}

static bool send_hello(int memory_fd, bool is_fork)
{
    struct ucred peer = {0};
    long fd = connect_to_recorder(&peer);
    if (fd < 0)
        return false;
    recorder = peer.pid;
    struct pl_hello hello = {invitation.secret, owner, (int32_t)PL_SYSCALL(getppid), is_fork};
    union {
        struct cmsghdr head;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {.head = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    pl_copy(CMSG_DATA(&control.head), &memory_fd, sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof(hello)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    bool sent = PL_SYSCALL(sendmsg, fd, &message, MSG_NOSIGNAL) > 0;
    PL_SYSCALL(close, fd);
    return sent;
}

bool pl_channel_open(bool is_fork, void (*fill)(void))
{
    bool is_over = area && area->closed;
    unmap_area();
    owner = (pid_t)PL_SYSCALL(getpid);
    long memory_fd = is_over ? -1 : map_area();
    if (memory_fd < 0)
        return false;
    fill();
    if (!send_hello((int)memory_fd, is_fork))
        unmap_area();
    PL_SYSCALL(close, memory_fd);
    return area;
}

bool pl_channel_is_open(void)
{
    return area && !area->closed;
}

bool pl_channel_is_ours(void)
{
    return owner == PL_SYSCALL(getpid);
}

static struct pl_block *find_block(const struct pl_writer *writer, size_t word_count)
{
    union pl_area *from = writer->area;
    for (size_t word = 0; word < word_count; word++) {
        if (word == SUSPICIOUS_WORD && invitation.heap_interval)
            wake_recorder(from);
        else if (word == SUSPICIOUS_WORD && !writer->first && recorder && PL_SYSCALL(kill, recorder, 0) == -ESRCH)
            from->closed = true;
        for (uint64_t used = from->used[word]; ~used;) {
            size_t bit = (size_t)__builtin_ctzll(~used);
            if (!atomic_compare_exchange_weak(&from->used[word], &used, used | UINT64_C(1) << bit))
                continue;
            struct pl_block *block = &from->blocks[word * PL_BLOCKS_IN_WORD + bit];
            block->next = block->size = 0;
            return block;
        }
    }
    return NULL;
}

static struct pl_block *take_block(const struct pl_writer *writer)
{
    if (!invitation.heap_interval)
        return find_block(writer, writer->is_sample ? SAMPLE_WORD_COUNT : WORD_COUNT);
    struct pl_block *block;
    for (int drains = 0; !(block = find_block(writer, writer->first ? WORD_COUNT : PATIENT_WORD_COUNT)); drains++) {
        if ((writer->first && drains == DRAINS_FOR_A_LONG_RECORD) || !pl_channel_flush())
            break;
    }
    return block;
}

struct pl_note_head *pl_writer_begin_bare(struct pl_writer *writer, enum pl_note_kind kind)
{
    *writer = (struct pl_writer){area, .is_sample = kind == PL_NOTE_SAMPLE};
    if (!pl_channel_is_open())
        return NULL;
    writer->first = writer->last = take_block(writer);
    if (!writer->first) {
        atomic_fetch_add(&writer->area->lost, writer->is_sample);
        return NULL;
    }
    struct pl_note_head *head = (struct pl_note_head *)writer->first->data;
    *head = (struct pl_note_head){.kind = kind};
    writer->first->size = sizeof(*head);
    return head;
}

struct pl_note_head *pl_writer_begin(struct pl_writer *writer, enum pl_note_kind kind)
{
    struct pl_note_head *head = pl_writer_begin_bare(writer, kind);
    if (!head)
        return NULL;
    head->pid = (int32_t)PL_SYSCALL(getpid);
    head->tid = (int32_t)PL_SYSCALL(gettid);
    head->time_ns = pl_kernel_clock_ns(CLOCK_MONOTONIC);
    head->cpu_ns = pl_kernel_clock_ns(pl_cpu_clock(0, PL_CLOCK_THREAD_EXACT));
    PL_SYSCALL(prctl, PR_GET_NAME, head->name);
    return head;
}

uint8_t *pl_writer_room(struct pl_writer *writer, size_t *size)
{
    if (writer->last->size == sizeof(writer->last->data)) {
        struct pl_block *block = take_block(writer);
        if (!block)
            return NULL;
        writer->last->next = (uint32_t)(block - writer->area->blocks);
        writer->last = block;
    }
    *size = sizeof(writer->last->data) - writer->last->size;
    return writer->last->data + writer->last->size;
}

size_t pl_writer_add(struct pl_writer *writer, const void *from, size_t size)
{
    size_t done = 0, part;
    for (uint8_t *room; done < size && (room = pl_writer_room(writer, &part)); done += part) {
        part = part < size - done ? part : size - done;
        pl_copy(room, (const char *)from + done, part);
        writer->last->size += part;
    }
    return done;
}

/* Where a coroutine's stack ends is unknown, and what lies beyond may be unmapped by another thread at any moment.
 * Only the kernel can read there without faulting, so the bytes go through a pipe. */
size_t pl_writer_add_warily(struct pl_writer *writer, uint64_t proc_addr, size_t size)
{
    int ends[2] = {0};
    if (PL_SYSCALL(pipe2, ends, O_CLOEXEC | O_NONBLOCK))
        return 0;
    size_t done = 0, room_size;
    for (long held = 0, got; done < size; held -= got, done += (size_t)got) {
        uint64_t from = proc_addr + done;
        if (!held)
            held = PL_SYSCALL(write, ends[1], from, PL_PAGE_SIZE - from % PL_PAGE_SIZE);
        uint8_t *room = held > 0 ? pl_writer_room(writer, &room_size) : NULL;
        got = room ? PL_SYSCALL(read, ends[0], room, room_size) : 0;
        if (got <= 0)
            break;
        writer->last->size += (size_t)got;
    }
    PL_SYSCALL(close, ends[0]);
    PL_SYSCALL(close, ends[1]);
    return done;
}

void pl_writer_peek(const struct pl_writer *writer, size_t offset, void *into, size_t size)
{
    const struct pl_block *block = writer->first;
    for (size_t i = 0; i < size; i++, offset++) {
        for (; offset >= sizeof(block->data); offset -= sizeof(block->data))
            block = &writer->area->blocks[block->next];
        ((uint8_t *)into)[i] = block->data[offset];
    }
}

void pl_writer_finish(struct pl_writer *writer)
{
    unsigned earlier = writer->area->newest, ours = (unsigned)(writer->first - writer->area->blocks);
    do
        writer->first->earlier = earlier;
    while (!atomic_compare_exchange_weak(&writer->area->newest, &earlier, ours));
}

bool pl_channel_note(enum pl_note_kind kind)
{
    struct pl_writer writer;
    if (!pl_writer_begin(&writer, kind))
        return false;
    pl_writer_finish(&writer);
    return true;
}

void pl_channel_note_obstacle(enum pl_obstacle obstacle, const char *path)
{
    struct pl_writer writer;
    if (!pl_writer_begin(&writer, PL_NOTE_OBSTACLE))
        return;
    pl_writer_add(&writer, &(uint8_t){obstacle}, 1);
    pl_writer_add(&writer, path, strlen(path));
    pl_writer_finish(&writer);
}
