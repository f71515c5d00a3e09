#include "agent/labels.h"

#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/signal/program.h"
#include "os/proc.h"
#include "record/program_id.h"

enum {
    VERSION_DIGITS = 12
};

void pl_labels_fini(struct pl_labels *labels)
{
    free(labels->tags.items);
    pl_strings_fini(&labels->texts);
}

static const char *keep(struct pl_labels *labels, struct pl_bytes text)
{
    return pl_strings_text(&labels->texts, pl_strings_intern(&labels->texts, text));
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct pl_tag *)a)->key, ((const struct pl_tag *)b)->key);
}

void pl_labels_set(struct pl_labels *labels, struct pl_bytes key, struct pl_bytes value)
{
    struct pl_tag tag = {keep(labels, key), keep(labels, value)};
    size_t kept = 0;
    for (size_t i = 0; i < labels->tags.count; i++) {
        if (by_key(&labels->tags.items[i], &tag))
            labels->tags.items[kept++] = labels->tags.items[i];
    }
    labels->tags.count = kept;
    if (value.size)
        PL_VEC_PUSH(&labels->tags, tag);
    PL_VEC_SORT(&labels->tags, by_key);
}

const char *pl_labels_get(const struct pl_labels *labels, const char *key)
{
    for (size_t i = 0; i < labels->tags.count; i++) {
        if (!strcmp(labels->tags.items[i].key, key))
            return labels->tags.items[i].value;
    }
    return "";
}

static void set_from_cgroup(struct pl_labels *labels, const char *cgroup)
{
    PL_AUTO_FREE char *path = realpath(cgroup, NULL);
    struct pl_bytes name = pl_text_basename(pl_bytes_text(path ? path : cgroup)), suffix = PL_LITERAL(".service");
    pl_labels_set(labels, PL_LITERAL(PL_TAG_SERVICE),
                  pl_bytes_ends_with(name, suffix) ? pl_bytes_take(name, name.size - suffix.size) : name);
}

static void set_from_program(struct pl_labels *labels, const char *name, const char *path)
{
    pl_labels_set(labels, PL_LITERAL(PL_TAG_SERVICE), pl_bytes_text(name));
    PL_AUTO_BUFFER id = {0};
    pl_program_id_add(&id, path);
    pl_labels_set(labels, PL_LITERAL(PL_TAG_VERSION), pl_bytes_take(pl_buffer_bytes(&id), VERSION_DIGITS));
}

void pl_labels_set_defaults(struct pl_labels *labels, const char *cgroup, pid_t pid, const char *command)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    pl_labels_set(labels, PL_LITERAL(PL_TAG_HOST), pl_bytes_text(host));
    if (cgroup) {
        set_from_cgroup(labels, cgroup);
    } else if (pid) {
        char name[PL_THREAD_NAME_SIZE] = "";
        pl_proc_thread_name(pid, name);
        PL_AUTO_FREE char *path = pl_sprintf("/proc/%d/exe", pid);
        set_from_program(labels, name, path);
    } else if (command) {
        char path[PL_PROGRAM_PATH_SIZE];
        const char *slash = strrchr(command, '/');
        set_from_program(labels, slash ? slash + 1 : command, pl_program_find(command, true, path) ? path : "");
    } else {
        pl_labels_set(labels, PL_LITERAL(PL_TAG_SERVICE), PL_LITERAL("machine"));
    }
}
