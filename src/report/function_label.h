/* A function's name with enough of its place to tell it from its namesakes. */
#pragma once

#include "codec/json_writer.h"
#include "model/profile.h"

struct pl_function_labels;

/* Borrows `profile`. Below, a function may also be one of call_tree.h's stand-ins. */
struct pl_function_labels *pl_function_labels_new(const struct pl_profile *profile);
void pl_function_labels_free(struct pl_function_labels *labels); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_function_labels, pl_function_labels_free)

/* "lexer.c:12", or else the module, or nothing. Folders are shown only where they make the difference. */
void pl_function_labels_add_place(struct pl_buffer *out, const struct pl_function_labels *labels, uint32_t function);

/* The name, `marks`, and the place. The name is shortened for all to fit in `width` columns, within reason. */
void pl_function_labels_add(struct pl_buffer *out, const struct pl_function_labels *labels, uint32_t function,
                            const char *marks, size_t width);

/* The keys "name", "module", "file" and "line". */
void pl_function_json_fields(struct pl_json *json, const struct pl_profile *profile, uint32_t function);
