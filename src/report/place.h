/* A place in the source, in words and in JSON. */
#pragma once

#include "codec/json_writer.h"
#include "model/profile.h"

/* "parse (lexer.c:12)", or just the name. */
void pl_place_add_site(struct pl_buffer *out, const struct pl_profile *profile, uint32_t site_id);

/* The keys "name", "file" and "line". */
void pl_place_json_fields(struct pl_json *json, const struct pl_profile *profile, uint32_t site_id);
/* An object of those; null for site 0. */
void pl_place_json_site(struct pl_json *json, const char *key, const struct pl_profile *profile, uint32_t site);
