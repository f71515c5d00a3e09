/* Using files with a target's rights in place of ours. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum {
    PL_USER_GROUP_LIMIT = 64
};

/* A zeroed one is ourselves. */
struct pl_user {
    bool is_other;
    uid_t uid;
    gid_t gid, groups[PL_USER_GROUP_LIMIT];
    size_t group_count;
};

/* Whether we are root, or have any capability. */
bool pl_user_is_privileged(void);

struct pl_user pl_user_with_ids(uid_t uid, gid_t gid);
/* One who may read only what everyone may. That is ourselves, if we have no privilege to misuse. */
struct pl_user pl_user_stranger(void);
/* The real user, who for a setuid program is whoever started it. False if the thread is gone. */
bool pl_user_of_thread(pid_t tid, struct pl_user *out);

/* Calls `work` on this thread with the user's rights to files, and no capabilities. Other threads keep theirs.
 * Returns false if we may not change our ids: then `work` had our own without capabilities, or wasn't called. */
bool pl_user_run_as(const struct pl_user *user, void (*work)(void *argument), void *argument);
