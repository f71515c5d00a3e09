#include "capture/signal/program.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "arch/arch.h"

enum {
    HEAD_SIZE = 256,  /* As much of a "#!" line as the kernel reads. */
    SCRIPT_DEPTH = 5, /* And as many interpreters as it follows. */
};

static bool is_runnable(const char *path)
{
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

static bool join(const char *folder, size_t folder_size, const char *name, char path[PL_PROGRAM_PATH_SIZE])
{
    size_t name_size = strlen(name) + 1;
    if (folder_size + 1 + name_size > PL_PROGRAM_PATH_SIZE)
        return false;
    memcpy(path, folder, folder_size);
    path[folder_size] = '/';
    memcpy(path + folder_size + (folder_size > 0), name, name_size);
    return true;
}

bool pl_program_find(const char *name, bool search, char path[PL_PROGRAM_PATH_SIZE])
{
    const char *folders = search && !strchr(name, '/') ? getenv("PATH") : "";
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        size_t size = strcspn(at, ":");
        if (join(at, size, name, path) && is_runnable(path))
            return true;
        at += size;
        if (!*at)
            return false;
    }
}

/* The loader then ignores LD_PRELOAD. */
static bool changes_identity(int fd)
{
    struct stat status;
    struct statvfs mount;
    if (fstat(fd, &status))
        return false;
    bool differs = (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
                   (status.st_mode & S_ISGID && status.st_gid != getgid());
    return differs && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 &&
           (fstatvfs(fd, &mount) || !(mount.f_flag & ST_NOSUID));
}

/* The loader has no interpreter either, and may be run as a program. It differs in having a library's name. */
static bool has_library_name(int fd, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entry;
    for (uint64_t at = 0; at < dynamic->p_filesz; at += sizeof(entry)) {
        if (pread(fd, &entry, sizeof(entry), (off_t)(dynamic->p_offset + at)) != sizeof(entry) || !entry.d_tag)
            break;
        if (entry.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static enum pl_obstacle inspect_elf(int fd, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != PL_ARCH_ELF_MACHINE)
        return PL_OBSTACLE_FOREIGN;
    Elf64_Phdr part, dynamic = {0};
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (pread(fd, &part, sizeof(part), (off_t)(header->e_phoff + i * sizeof(part))) != sizeof(part))
            return PL_OBSTACLE_NONE;
        if (part.p_type == PT_DYNAMIC)
            dynamic = part;
        if (part.p_type != PT_INTERP)
            continue;
        char loader[HEAD_SIZE] = "";
        if (pread(fd, loader, sizeof(loader) - 1, (off_t)part.p_offset) > 0 && strstr(loader, "/ld-musl"))
            return PL_OBSTACLE_FOREIGN;
        return changes_identity(fd) ? PL_OBSTACLE_PRIVILEGED : PL_OBSTACLE_NONE;
    }
    return has_library_name(fd, &dynamic) ? PL_OBSTACLE_NONE : PL_OBSTACLE_STATIC;
}

enum pl_obstacle pl_program_obstacle(char path[PL_PROGRAM_PATH_SIZE])
{
    bool found = true;
    for (int depth = 0; found && depth < SCRIPT_DEPTH; depth++) {
        union {
            Elf64_Ehdr elf;
            char text[HEAD_SIZE + 1];
        } head = {.text = ""};
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            break;
        bool is_elf = read(fd, head.text, HEAD_SIZE) > 0 && !memcmp(head.text, ELFMAG, SELFMAG);
        enum pl_obstacle obstacle = is_elf ? inspect_elf(fd, &head.elf) : PL_OBSTACLE_NONE;
        close(fd);
        if (memcmp(head.text, "#!", 2) != 0)
            return obstacle;
        char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = 0;
        found = pl_program_find(interpreter, false, path);
    }
    return PL_OBSTACLE_NONE;
}

const char *pl_obstacle_text(enum pl_obstacle obstacle)
{
    static const char *const texts[PL_OBSTACLE_COUNT] = {
        [PL_OBSTACLE_NONE] = "can load the library",
        [PL_OBSTACLE_STATIC] = "is statically linked",
        [PL_OBSTACLE_PRIVILEGED] = "is setuid or setgid",
        [PL_OBSTACLE_FOREIGN] = "is built for another CPU or C library",
        [PL_OBSTACLE_NO_LIBRARY] = "runs where it can't read the preloaded library",
        [PL_OBSTACLE_NO_RECORDER] = "runs where it can't reach the recorder, as in another network namespace",
        [PL_OBSTACLE_OWN_MALLOC] = "has an allocator linked into it statically",
    };
    return texts[obstacle];
}
