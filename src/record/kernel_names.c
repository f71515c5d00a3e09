#include "record/kernel_names.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "codec/output.h"
#include "os/proc.h"

/* The file starts with the boot's id. */
#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

/* The addresses are secret, and a planted file would give false names: only a folder that is ours alone will do. */
static char *cache_path(void)
{
    const char *setting = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!(setting && *setting == '/') && !home)
        return NULL;
    PL_AUTO_FREE char *caches = setting && *setting == '/' ? pl_strdup(setting) : pl_sprintf("%s/.cache", home);
    PL_AUTO_FREE char *folder = pl_sprintf("%s/plateau", caches);
    struct stat status;
    if (stat(caches, &status) || status.st_uid != geteuid()) /* As under sudo, with another user's home. */
        return NULL;
    mkdir(folder, S_IRWXU);
    bool is_private = !lstat(folder, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                      !(status.st_mode & (S_IRWXG | S_IRWXO));
    return is_private ? pl_sprintf("%s/kernel-symbols", folder) : NULL;
}

static struct pl_kallsyms *read_cache(void)
{
    PL_AUTO_FREE char *path = cache_path();
    PL_AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    PL_AUTO_BUFFER boot = {0};
    char stored[64];
    bool valid = pl_proc_read_path(BOOT_ID_PATH, &boot) && boot.size <= sizeof(stored) &&
                 read(fd, stored, boot.size) == (ssize_t)boot.size && !memcmp(stored, boot.data, boot.size);
    return valid ? pl_kallsyms_read(fd) : NULL;
}

static struct pl_error *write_cache(const struct pl_kallsyms *table)
{
    PL_AUTO_FREE char *path = cache_path();
    PL_AUTO(pl_output) output = NULL;
    if (!path)
        return NULL;
    PL_TRY(pl_output_open(path, &output));
    struct pl_buffer *text = pl_output_buffer(output);
    return pl_proc_read_path(BOOT_ID_PATH, text) && pl_kallsyms_write_core(table, text)
               ? pl_output_publish(output, false)
               : NULL;
}

void pl_kernel_names_fini(struct pl_kernel_names *names)
{
    pl_kallsyms_free(names->table);
}

const char *pl_kernel_names_find(struct pl_kernel_names *names, uint64_t address)
{
    if (!names->table)
        names->table = read_cache();
    const char *name = names->table ? pl_kallsyms_find(names->table, address) : NULL;
    if (name || names->is_fresh)
        return name;

    bool was_cached = names->table;
    PL_AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    pl_kallsyms_free(names->table);
    *names = (struct pl_kernel_names){pl_kallsyms_read(fd), true};
    if (!was_cached)
        pl_error_free(write_cache(names->table)); /* Without it we are only slower. */
    return pl_kallsyms_find(names->table, address);
}
