/* What the colours of a flame graph mean, in the page, the SVG and the terminal. Colours are 0xRRGGBB.
 *
 * The fills of one legend can be told apart with normal sight and under each of the three dichromacies, and a theme's
 * `label` has a contrast of at least 4.5 on every one. tests/cli/test_svg.py checks both. */
#pragma once

#include "analysis/change.h"
#include "analysis/origin.h"

enum pl_theme {
    PL_THEME_LIGHT,
    PL_THEME_DARK,
    PL_THEMES,
};

struct pl_theme_colours {
    uint32_t page, ink, faint, rule; /* The background; text and lesser text on it; lines. */
    uint32_t label;                  /* Text on any swatch. */
};

extern const struct pl_theme_colours pl_theme_colours[PL_THEMES];

struct pl_swatch {
    const char *key;   /* Fit for a CSS class or JSON. */
    const char *words; /* For a legend. */
    uint32_t fill[PL_THEMES];
};

/* In the order of a legend. */
enum pl_frame_kind {
    PL_FRAME_OWN,
    PL_FRAME_LIBRARY,
    PL_FRAME_RUNTIME,
    PL_FRAME_KERNEL,
    PL_FRAME_WAITING, /* What pl_waits_add_reason_frames() adds. */
    PL_FRAME_OTHER,   /* The root, [truncated], [unknown]. */
    PL_FRAME_KINDS,
};

extern const struct pl_swatch pl_frame_swatches[PL_FRAME_KINDS];

/* `function` may be one of call_tree.h's stand-ins. Find `origins` after adding the frames of reasons. */
enum pl_frame_kind pl_frame_kind_of(const struct pl_profile *profile, const struct pl_origins *origins,
                                    uint32_t function);

/* The strong colours lead the eye to the code that changed, and the pale ones show the way there. */
enum pl_trend {
    PL_TREND_GREW,
    PL_TREND_GREW_BELOW, /* In total, but not in itself. */
    PL_TREND_NOISE,
    PL_TREND_SHRANK_BELOW,
    PL_TREND_SHRANK,
    PL_TRENDS,
};

extern const struct pl_swatch pl_trend_swatches[PL_TRENDS];

/* From changes that pl_changes_mark() has seen. */
enum pl_trend pl_trend_of(const struct pl_change *self, const struct pl_change *total);
