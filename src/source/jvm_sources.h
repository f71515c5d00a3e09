/* A class file doesn't say where its source was. A profile has the package and the file's name, as in
 * com/example/Main.java, and the rest goes by convention. */
#pragma once

#include <glob.h>

#include "base/bytes.h"

bool pl_jvm_source_is_by_package(const char *path);

/* Whether `text` declares the package that `path` names. Many files are called List.java. */
bool pl_jvm_source_fits(const char *path, struct pl_bytes text);

/* Adds the folders in which packages start, in the usual layouts of a project in `folder`. `roots` starts zeroed;
 * release it with globfree(). */
void pl_jvm_source_roots_add(const char *folder, glob_t *roots);
