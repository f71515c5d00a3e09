/* The two variables that bring this library into the next program. All but the first function are safe after
 * vfork(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Remembers them, and returns the invitation's text or NULL. */
const char *pl_environment_init(void);

bool pl_environment_library_is_readable(void);
bool pl_environment_has_our_invitation(char *const envp[]); /* And not a later recorder's. */
bool pl_environment_is_complete(char *const envp[]);

/* How much memory pl_environment_copy() needs. `envp` may be NULL, here and there. */
size_t pl_environment_size(char *const envp[]);
/* `envp` with or without the library, and with the program's own preloads either way. */
char **pl_environment_copy(char *const envp[], bool with_library, void *memory);

enum {
    PL_COMMANDS_SIZE = 1280
};

/* Shell commands that set both. False if the library's path can't be quoted. */
bool pl_environment_write_commands(char commands[PL_COMMANDS_SIZE]);
