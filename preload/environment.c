#include "environment.h"

#include <string.h>

#include "capture/signal/protocol.h"
#include "next.h"

#define PRELOAD "LD_PRELOAD="
/* Some libraries insist on being first, so ours goes last; unless it must stand in front of an allocator. */
#ifdef PL_HEAP_LIBRARY
#define LIBRARY_NAME PL_HEAP_PRELOAD_NAME
#define INVITATION PL_HEAP_INVITATION_VARIABLE "="
#define GOES_FIRST true
#else
#define LIBRARY_NAME PL_PRELOAD_NAME
#define INVITATION PL_INVITATION_VARIABLE "="
#define GOES_FIRST false
#endif

/* Copies, since programs overwrite their environment to change what ps shows. */
static char library[PL_COMMANDS_SIZE - 256];
static char invitation[sizeof(INVITATION) + 2 * sizeof(struct pl_invitation)];

static bool is_setting(const char *entry, const char *start)
{
    return !strncmp(entry, start, strlen(start));
}

/* The last, which is the one that the loader heeds. */
static const char *value_in(char *const envp[], const char *start)
{
    const char *value = NULL;
    for (; envp && *envp; envp++) {
        if (is_setting(*envp, start))
            value = *envp + strlen(start);
    }
    return value;
}

const char *pl_environment_init(void)
{
    const char *value = value_in(environ, INVITATION);
    Dl_info self;
    if (!value || strlen(INVITATION) + strlen(value) >= sizeof(invitation) || !dladdr(library, &self) ||
        strlen(self.dli_fname) >= sizeof(library))
        return NULL;
    stpcpy(library, self.dli_fname);
    stpcpy(stpcpy(invitation, INVITATION), value);
    return value;
}

bool pl_environment_library_is_readable(void)
{
    return !access(library, R_OK);
}

bool pl_environment_has_our_invitation(char *const envp[])
{
    const char *value = value_in(envp, INVITATION);
    return value && *invitation && !strcmp(value, invitation + strlen(INVITATION));
}

bool pl_environment_is_complete(char *const envp[])
{
    const char *preloads = value_in(envp, PRELOAD);
    const char *ours = preloads ? strstr(preloads, library) : NULL;
    return ours && (!GOES_FIRST || ours == preloads) && value_in(envp, INVITATION);
}

static size_t count_entries(char *const envp[])
{
    size_t count = 0;
    while (envp && envp[count])
        count++;
    return count;
}

size_t pl_environment_size(char *const envp[])
{
    const char *preloads = value_in(envp, PRELOAD);
    return (count_entries(envp) + 3) * sizeof(char *) + sizeof(PRELOAD "::") + (preloads ? strlen(preloads) : 0) +
           strlen(library);
}

/* Returns false if the list is empty. */
static bool write_preloads(char *entry, const char *preloads, bool with_library)
{
    char *list = stpcpy(entry, PRELOAD), *end = list;
    if (with_library && GOES_FIRST)
        end = stpcpy(stpcpy(end, library), ":");
    for (size_t size; preloads && *(preloads += strspn(preloads, ": ")); preloads += size) {
        size = strcspn(preloads, ": ");
        bool is_ours = size == strlen(library) && !memcmp(preloads, library, size);
        if (is_ours)
            continue;
        /* A recorder that we are recording may have put its own copy there. */
        with_library &= !memmem(preloads, size, LIBRARY_NAME, strlen(LIBRARY_NAME));
        end = stpcpy(mempcpy(end, preloads, size), ":");
    }
    if (with_library && !GOES_FIRST)
        stpcpy(end, library);
    else if (end > list)
        end[-1] = 0;
    return *list;
}

char **pl_environment_copy(char *const envp[], bool with_library, void *memory)
{
    size_t count = count_entries(envp);
    char **copy = memory, **end = copy, *preloads = (char *)(copy + count + 3);
    for (size_t i = 0; i < count; i++) {
        if (!is_setting(envp[i], PRELOAD))
            *end++ = envp[i];
    }
    if (write_preloads(preloads, value_in(envp, PRELOAD), with_library))
        *end++ = preloads;
    if (!value_in(envp, INVITATION))
        *end++ = invitation;
    *end = NULL;
    return copy;
}

bool pl_environment_write_commands(char commands[PL_COMMANDS_SIZE])
{
    char *end = stpcpy(stpcpy(commands, "export "), invitation);
    end = stpcpy(end, GOES_FIRST ? " LD_PRELOAD='" : " LD_PRELOAD=\"${LD_PRELOAD:+$LD_PRELOAD:}\"'");
    stpcpy(stpcpy(end, library), GOES_FIRST ? "'\"${LD_PRELOAD:+:$LD_PRELOAD}\"; " : "'; ");
    return !strchr(library, '\'');
}
