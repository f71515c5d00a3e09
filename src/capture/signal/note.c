#include "capture/signal/note.h"

#include "base/alloc.h"
#include "base/cursor.h"

/* Over a century. Sums of a few such times can't overflow. */
#define CLOCK_LIMIT_NS (UINT64_C(1) << 62)

/* No address space is as large. */
#define SIZE_LIMIT (UINT64_C(1) << 48)

static bool is_id(int32_t id)
{
    return id > 0 && id < PL_ID_LIMIT;
}

static bool parse_sample(struct pl_note *note, struct pl_bytes sample)
{
    struct pl_cursor in = pl_cursor_over(sample);
    struct pl_bytes registers = pl_cursor_bytes(&in, sizeof(gregset_t));
    for (unsigned reg = 0; reg < PL_REG_COUNT; reg++)
        note->registers.value[reg] =
            pl_bytes_uint_at(registers, pl_arch_signal_context_offset(reg) - offsetof(ucontext_t, uc_mcontext), 8);
    note->in_syscall = pl_cursor_uint(&in, 8);
    uint64_t sizes[PL_SEGMENT_LIMIT];
    for (size_t i = 0; i < PL_SEGMENT_LIMIT; i++) {
        note->stacks[i].proc_addr = pl_cursor_uint(&in, 8);
        sizes[i] = pl_cursor_uint(&in, 8);
    }
    for (size_t i = 0; i < PL_SEGMENT_LIMIT; i++)
        note->stacks[i].bytes = pl_cursor_bytes(&in, sizes[i]);
    return !in.failed && note->registers.value[PL_REG_SP] - note->stacks[0].proc_addr <= PL_ARCH_RED_ZONE;
}

static bool parse_body(struct pl_note *note)
{
    switch (note->head.kind) {
    case PL_NOTE_SAMPLE:
        return parse_sample(note, note->body);
    case PL_NOTE_ALLOCATED:
        if (!parse_sample(note, pl_bytes_skip(note->body, sizeof(note->block))))
            return false;
        memcpy(&note->block, note->body.data, sizeof(note->block));
        return note->block.proc_addr && note->block.size < SIZE_LIMIT;
    case PL_NOTE_FREED:
    case PL_NOTE_KEPT:
        note->block.proc_addr = pl_bytes_uint_at(note->body, 0, 8);
        return note->block.proc_addr;
    default:
        return true;
    }
}

bool pl_note_parse(struct pl_bytes record, struct pl_note *out)
{
    struct pl_note_head *head = &out->head;
    if (record.size < sizeof(*head))
        return false;
    memcpy(head, record.data, sizeof(*head));
    head->name[sizeof(head->name) - 1] = 0;
    out->body = pl_bytes_skip(record, sizeof(*head));
    return is_id(head->pid) && is_id(head->tid) && head->cpu_ns < CLOCK_LIMIT_NS && parse_body(out);
}

static size_t read_stacks(const void *self, uint64_t proc_addr, void *into, size_t size)
{
    const struct pl_note *note = self;
    struct pl_bytes best = {0}; /* Copies may overlap. */
    for (size_t i = 0; i < PL_SEGMENT_LIMIT; i++) {
        struct pl_bytes part = pl_bytes_skip(note->stacks[i].bytes, proc_addr - note->stacks[i].proc_addr);
        if (part.size > best.size)
            best = part;
    }
    best = pl_bytes_take(best, size);
    if (best.size)
        memcpy(into, best.data, best.size);
    return best.size;
}

struct pl_memory pl_note_memory(const struct pl_note *note)
{
    return (struct pl_memory){read_stacks, note};
}
