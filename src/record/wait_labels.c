#include "record/wait_labels.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/builder.h"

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

uint32_t pl_wait_labels_add(struct pl_profile *profile, const struct pl_raw_wait *wait, uint32_t holder)
{
    char text[64];
    uint32_t labels = wait->is_blame ? 0 : add(profile, 0, PL_LABEL_REASON, reasons[wait->reason.kind]);
    if (wait->reason.call)
        labels = add(profile, labels, PL_LABEL_SYSCALL, wait->reason.call);
    if (wait->reason.lock) {
        snprintf(text, sizeof(text), "0x%" PRIx64, wait->reason.lock);
        labels = add(profile, labels, PL_LABEL_LOCK, text);
    }
    if (holder) {
        const struct pl_thread *thread = &profile->threads.items[holder];
        struct pl_label name = {labels, pl_profile_add_text(profile, PL_LABEL_HOLDER), thread->name};
        snprintf(text, sizeof(text), "%u", thread->tid);
        labels = add(profile, pl_profile_add_label(profile, name), PL_LABEL_HOLDER_TID, text);
    }
    return labels;
}
