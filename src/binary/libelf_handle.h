/* libelf's view of a file, for this folder alone. */
#pragma once

#include <gelf.h>

#include "binary/elf.h"

Elf *pl_elf_handle(const struct pl_elf *elf);
