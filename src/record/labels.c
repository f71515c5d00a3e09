#include "record/labels.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/builder.h"
#include "runtime/runtime.h"

static const char *const reasons[PL_WAIT_KINDS] = {
    [PL_WAIT_OTHER] = "other",         [PL_WAIT_SLEEP] = "sleep",
    [PL_WAIT_LOCK] = PL_REASON_LOCK,   [PL_WAIT_DISK] = PL_REASON_DISK,
    [PL_WAIT_NETWORK] = "network",     [PL_WAIT_PIPE] = "pipe",
    [PL_WAIT_CHILD] = PL_REASON_CHILD, [PL_WAIT_RUNNABLE] = PL_REASON_RUNNABLE,
    [PL_WAIT_STOPPED] = "stopped",
};

static uint32_t add(struct pl_profile *profile, uint32_t rest, const char *key, const char *value)
{
    struct pl_label label = {rest, pl_profile_add_text(profile, key), pl_profile_add_text(profile, value)};
    return pl_profile_add_label(profile, label);
}

uint32_t pl_labels_add_number(struct pl_profile *profile, uint32_t rest, const char *key, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, number);
    return add(profile, rest, key, text);
}

uint32_t pl_labels_add_marks(struct pl_profile *profile, uint32_t rest, uint32_t marks)
{
    static const struct {
        enum pl_runtime_mark mark;
        const char *key, *value;
    } rows[] = {
        {PL_MARK_HOLDS_GIL, PL_LABEL_GIL, "held"}, {PL_MARK_AWAITS_GIL, PL_LABEL_GIL, PL_GIL_WAITING},
        {PL_MARK_COLLECTS, "gc", "yes"},           {PL_MARK_HANDLES_EXCEPTION, "exception", "yes"},
        {PL_MARK_UNREAD, PL_LABEL_UNREAD, "yes"},
    };
    for (size_t i = 0; marks && i < PL_COUNT(rows); i++) {
        if (marks & rows[i].mark)
            rest = add(profile, rest, rows[i].key, rows[i].value);
    }
    return rest;
}

uint32_t pl_labels_add_wait(struct pl_profile *profile, const struct pl_raw_wait *wait, uint32_t holder)
{
    uint32_t labels = wait->is_blame ? 0 : add(profile, 0, PL_LABEL_REASON, reasons[wait->reason.kind]);
    if (wait->reason.call)
        labels = add(profile, labels, PL_LABEL_SYSCALL, wait->reason.call);
    if (wait->reason.lock) {
        char text[24];
        snprintf(text, sizeof(text), "0x%" PRIx64, wait->reason.lock);
        labels = add(profile, labels, PL_LABEL_LOCK, text);
    }
    if (holder) {
        const struct pl_thread *thread = &profile->threads.items[holder];
        struct pl_label name = {labels, pl_profile_add_text(profile, PL_LABEL_HOLDER), thread->name};
        labels = pl_labels_add_number(profile, pl_profile_add_label(profile, name), PL_LABEL_HOLDER_TID, thread->tid);
    }
    return labels;
}
