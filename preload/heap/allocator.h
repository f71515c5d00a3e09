/* The allocator that this library stands in front of. */
#pragma once

#include <stddef.h>

const void *pl_allocator_address(void); /* Of its malloc(). */

/* Looks up C++'s operators. Later that would take the loader's lock, which a constructor may hold as it waits for us.
 */
void pl_allocator_find_operators(void);
