#include "record/mark_labels.h"

#include "model/builder.h"
#include "runtime/runtime.h"

static const struct {
    enum pl_runtime_mark mark;
    const char *key, *value;
} rows[] = {
    {PL_MARK_HOLDS_GIL, PL_LABEL_GIL, "held"}, {PL_MARK_AWAITS_GIL, PL_LABEL_GIL, PL_GIL_WAITING},
    {PL_MARK_COLLECTS, "gc", "yes"},           {PL_MARK_HANDLES_EXCEPTION, "exception", "yes"},
    {PL_MARK_UNREAD, PL_LABEL_UNREAD, "yes"},
};

uint32_t pl_mark_labels_add(struct pl_profile *profile, uint32_t labels, uint32_t marks)
{
    for (size_t i = 0; marks && i < PL_COUNT(rows); i++) {
        if (marks & rows[i].mark)
            labels = pl_profile_add_label(profile, (struct pl_label){labels, pl_profile_add_text(profile, rows[i].key),
                                                                     pl_profile_add_text(profile, rows[i].value)});
    }
    return labels;
}
