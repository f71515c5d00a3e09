/* The little of <string.h> that is needed. libc's functions would overwrite arguments in vector registers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What follows `start` in `text`, or NULL if it doesn't begin so. */
static inline const char *pl_skip_start(const char *text, const char *start)
{
    while (*start && *text == *start)
        text++, start++;
    return *start ? NULL : text;
}

/* Moves past the digits, and the character that ends them unless it is NUL. */
static inline uint64_t pl_take_number(const char **text, unsigned base)
{
    uint64_t number = 0;
    for (char digit; (digit = **text);) {
        ++*text;
        if ((digit < '0' || digit > '9') && (digit < 'a' || digit > 'f'))
            break;
        number = number * base + (unsigned)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return number;
}
