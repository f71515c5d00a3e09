/* Adding to a profile. Each function returns the id of an equal row, and adds one only if there is none. */
#pragma once

#include "model/profile.h"

uint32_t pl_profile_add_bytes(struct pl_profile *profile, struct pl_bytes text);
uint32_t pl_profile_add_text(struct pl_profile *profile, const char *text); /* NULL counts as "". */
uint32_t pl_profile_add_module(struct pl_profile *profile, struct pl_module module);
uint32_t pl_profile_add_function(struct pl_profile *profile, struct pl_function function);
uint32_t pl_profile_add_site(struct pl_profile *profile, struct pl_site site);
uint32_t pl_profile_add_frame(struct pl_profile *profile, struct pl_frame frame);
uint32_t pl_profile_add_stack(struct pl_profile *profile, uint32_t parent, uint32_t frame);
uint32_t pl_profile_add_thread(struct pl_profile *profile, struct pl_thread thread);
uint32_t pl_profile_add_label(struct pl_profile *profile, struct pl_label label);
uint32_t pl_profile_add_source(struct pl_profile *profile, struct pl_source source);

/* A frame of which only the function's name, and perhaps its module, is known. */
uint32_t pl_profile_add_named_frame(struct pl_profile *profile, struct pl_bytes name, uint32_t module);

/* Always a new frame, with no site yet: set one before the profile is read. */
uint32_t pl_profile_add_unnamed_frame(struct pl_profile *profile, uint32_t module, uint64_t elf_addr);

/* The site of a function with no symbol that starts at `elf_addr`: "module+0xADDRESS". */
uint32_t pl_profile_add_nameless_site(struct pl_profile *profile, uint32_t module, uint64_t elf_addr);

/* The index of the metric with this name, which is added, with zeros, if it is new. */
PL_MUST_USE struct pl_error *pl_profile_add_metric(struct pl_profile *profile, const char *name, const char *unit,
                                                   bool sampled, uint32_t *index);

/* Adds `value` / 10^`decimals` to a sample's or an edge's value, giving the metric more decimals if it needs them. */
PL_MUST_USE struct pl_error *pl_profile_add_value(struct pl_profile *profile, size_t sample, uint32_t metric,
                                                  int64_t value, uint32_t decimals);
PL_MUST_USE struct pl_error *pl_profile_add_edge_value(struct pl_profile *profile, size_t edge, uint32_t metric,
                                                       int64_t value, uint32_t decimals);

struct pl_sample {
    uint64_t time_ns;
    uint32_t thread, stack, labels;
    enum pl_stack_end end;
};

/* These always append, with every value zero, and return the index. */
size_t pl_profile_add_sample(struct pl_profile *profile, struct pl_sample sample);
size_t pl_profile_add_edge(struct pl_profile *profile, struct pl_edge edge);

/* For writers that stream, to keep memory flat. */
void pl_profile_forget_samples(struct pl_profile *profile);
void pl_profile_forget_stacks(struct pl_profile *profile); /* No sample may be left. */
