#include "report/palette.h"

#include "model/call_tree.h"

const struct pl_theme_colours pl_theme_colours[PL_THEMES] = {
    [PL_THEME_LIGHT] = {.page = 0xfdfcfa, .ink = 0x1f2328, .faint = 0x5c646d, .rule = 0xd8d5cf, .label = 0x16191d},
    [PL_THEME_DARK] = {.page = 0x16181c, .ink = 0xe6e8eb, .faint = 0x9aa3ad, .rule = 0x363b42, .label = 0xffffff},
};

const struct pl_swatch pl_frame_swatches[PL_FRAME_KINDS] = {
    [PL_FRAME_OWN] = {"own", "own code", {0xfeb653, 0x9d5b0c}},
    [PL_FRAME_LIBRARY] = {"library", "library", {0xb8ecb2, 0x247b5c}},
    [PL_FRAME_RUNTIME] = {"runtime", "runtime", {0x94b2db, 0x3c55ad}},
    [PL_FRAME_KERNEL] = {"kernel", "kernel", {0xd77c8a, 0x80242b}},
    [PL_FRAME_WAITING] = {"waiting", "waiting", {0x8e84d2, 0x302973}},
    [PL_FRAME_OTHER] = {"other", "other", {0xdedcd9, 0x4e4855}},
};

const struct pl_swatch pl_trend_swatches[PL_TRENDS] = {
    [PL_TREND_GREW] = {"grew", "grew itself", {0xf0705c, 0xc03a28}},
    [PL_TREND_GREW_BELOW] = {"grew-below", "grew in total", {0xf7b5a3, 0x7a362c}},
    [PL_TREND_NOISE] = {"noise", "within noise", {0xdedcd9, 0x3b3f46}},
    [PL_TREND_SHRANK_BELOW] = {"shrank-below", "shrank in total", {0xa5c8f2, 0x24477f}},
    [PL_TREND_SHRANK] = {"shrank", "shrank itself", {0x5b9be8, 0x2667cc}},
};

/* "[lock: futex]", or "[runnable]". */
static bool names_a_reason(struct pl_bytes name)
{
    return pl_bytes_starts_with(name, PL_LITERAL("[")) && !pl_bytes_equal(name, PL_LITERAL(PL_NAME_UNKNOWN)) &&
           !pl_bytes_equal(name, PL_LITERAL(PL_NAME_NOT_SAMPLED)) &&
           !pl_bytes_equal(name, PL_LITERAL(PL_NAME_TRUNCATED));
}

enum pl_frame_kind pl_frame_kind_of(const struct pl_profile *profile, const struct pl_origins *origins,
                                    uint32_t function)
{
    static const enum pl_frame_kind kinds[] = {
        [PL_ORIGIN_NONE] = PL_FRAME_OTHER,      [PL_ORIGIN_OWN] = PL_FRAME_OWN,
        [PL_ORIGIN_LIBRARY] = PL_FRAME_LIBRARY, [PL_ORIGIN_RUNTIME] = PL_FRAME_RUNTIME,
        [PL_ORIGIN_KERNEL] = PL_FRAME_KERNEL,
    };
    if (!pl_call_tree_is_function(function))
        return PL_FRAME_OTHER;
    enum pl_frame_kind kind = kinds[origins->of_function[function]];
    const struct pl_function *row = &profile->functions.items[function];
    bool waits = kind == PL_FRAME_OTHER && !row->module && names_a_reason(pl_profile_bytes(profile, row->name)) &&
                 pl_profile_find_metric(profile, PL_METRIC_WAIT);
    return waits ? PL_FRAME_WAITING : kind;
}

enum pl_trend pl_trend_of(const struct pl_change *self, const struct pl_change *total)
{
    if (self->significant)
        return pl_change_difference(self) > 0 ? PL_TREND_GREW : PL_TREND_SHRANK;
    if (total->significant)
        return pl_change_difference(total) > 0 ? PL_TREND_GREW_BELOW : PL_TREND_SHRANK_BELOW;
    return PL_TREND_NOISE;
}
