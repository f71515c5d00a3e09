#include "os/user.h"

#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/proc.h"

enum {
    NOBODY = 65534
};

struct powers {
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

static bool exchange_powers(long call, struct powers *powers)
{
    return !syscall(call, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, powers->words);
}

bool pl_user_is_privileged(void)
{
    struct powers powers = {0};
    exchange_powers(SYS_capget, &powers);
    return !geteuid() || powers.words[0].effective || powers.words[1].effective;
}

struct pl_user pl_user_with_ids(uid_t uid, gid_t gid)
{
    return (struct pl_user){uid != geteuid() && pl_user_is_privileged(), uid, gid};
}

struct pl_user pl_user_stranger(void)
{
    return (struct pl_user){pl_user_is_privileged(), NOBODY, NOBODY};
}

bool pl_user_of_thread(pid_t tid, struct pl_user *out)
{
    PL_AUTO_BUFFER status = {0};
    if (!pl_proc_read(tid, "status", &status))
        return false;
    const char *uid = pl_proc_field(&status, "Uid"), *gid = pl_proc_field(&status, "Gid");
    if (!uid || !gid)
        return false;
    *out = pl_user_with_ids((uid_t)strtoul(uid, NULL, 10), (gid_t)strtoul(gid, NULL, 10));
    char *end;
    for (const char *at = pl_proc_field(&status, "Groups"); at && out->group_count < PL_USER_GROUP_LIMIT; at = end) {
        gid_t group = (gid_t)strtoul(at, &end, 10); /* The next line starts with a letter. */
        if (end == at)
            break;
        out->groups[out->group_count++] = group;
    }
    return true;
}

/* libc's setgroups() would change every thread's. The other two calls tell only what the id was before. */
static bool take_ids(uid_t uid, gid_t gid, const gid_t *groups, size_t group_count)
{
    bool has_groups = !syscall(SYS_setgroups, group_count, groups);
    setfsgid(gid);
    setfsuid(uid);
    return has_groups && (gid_t)setfsgid(gid) == gid && (uid_t)setfsuid(uid) == uid;
}

bool pl_user_run_as(const struct pl_user *user, void (*work)(void *argument), void *argument)
{
    if (!user->is_other) {
        work(argument);
        return true;
    }
    struct powers ours = {0};
    int group_count = getgroups(0, NULL), dumpable = prctl(PR_GET_DUMPABLE);
    PL_AUTO_FREE gid_t *groups = pl_alloc((size_t)PL_MAX(group_count, 1), sizeof(*groups));
    if (group_count < 0 || getgroups(group_count, groups) != group_count || !exchange_powers(SYS_capget, &ours))
        return false;
    struct powers none = ours;
    none.words[0].effective = none.words[1].effective = 0;

    bool has_ids = take_ids(user->uid, user->gid, user->groups, user->group_count);
    bool is_powerless = exchange_powers(SYS_capset, &none);
    if (is_powerless)
        work(argument);
    exchange_powers(SYS_capset, &ours);
    take_ids(geteuid(), getegid(), groups, (size_t)group_count);
    if (dumpable == 1) /* A change of ids resets that, for the whole process. */
        prctl(PR_SET_DUMPABLE, 1);
    return has_ids && is_powerless;
}
