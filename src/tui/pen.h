/* Writing along one row of the screen, and moving through a list that is longer than it. */
#pragma once

#include "report/cost.h"
#include "tui/screen.h"

struct pl_pen {
    struct pl_screen *screen;
    int row, column, end;
    unsigned style;
};

/* The rows that a page may draw in. */
struct pl_area {
    struct pl_screen *screen;
    int top, rows, columns;
};

/* At the start of a row of the area. Outside the area, it draws nothing. */
struct pl_pen pl_pen_at(const struct pl_area *area, int row, unsigned style);

static inline int pl_pen_room(const struct pl_pen *pen)
{
    return PL_MAX(pen->end - pen->column, 0);
}

void pl_pen_write(struct pl_pen *pen, struct pl_bytes text);
PL_PRINTF(2, 3) void pl_pen_printf(struct pl_pen *pen, const char *format, ...);
/* In another style, unless the pen is drawing the cursor. */
void pl_pen_write_as(struct pl_pen *pen, unsigned style, struct pl_bytes text);
/* Shortened to at most `width` columns. */
void pl_pen_name(struct pl_pen *pen, struct pl_bytes name, int width);
/* In all the room left, which may be very little: a name then gives up its scopes, and next its end. */
void pl_pen_label(struct pl_pen *pen, struct pl_bytes name);
/* Spaces, up to that column. */
void pl_pen_pad(struct pl_pen *pen, int column);
/* At the far end, if it fits; the pen then ends before it. */
void pl_pen_write_right(struct pl_pen *pen, unsigned style, struct pl_bytes text);

/* How much of a cost a column shows. */
enum pl_cost_form {
    PL_COST_SHARE,
    PL_COST_AMOUNT, /* And the share. */
    PL_COST_MARGIN, /* And both, as `top` has them. */
};

/* The fullest form, up to `fullest`, of which `count` columns fit in `room`. */
enum pl_cost_form pl_cost_form_for(const struct pl_scale *scale, enum pl_cost_form fullest, int count, int room);
int pl_cost_form_width(const struct pl_scale *scale, enum pl_cost_form form);
void pl_pen_cost(struct pl_pen *pen, const struct pl_scale *scale, enum pl_cost_form form, int64_t value);
void pl_pen_cost_heading(struct pl_pen *pen, const struct pl_scale *scale, enum pl_cost_form form, const char *name);
/* "LABEL 2.09 s 92.1% ±1.1", for running text. */
void pl_pen_cost_words(struct pl_pen *pen, const struct pl_scale *scale, const char *label, int64_t value);

struct pl_scroll {
    size_t at, top;
    size_t page; /* The rows that were last shown. */
};

/* Moves `at` if the key is one that does, and says whether it was. */
bool pl_scroll_press(struct pl_scroll *scroll, int key, size_t count);
/* Brings `at` into the list and into sight. Returns the index past the last that is shown. */
size_t pl_scroll_fit(struct pl_scroll *scroll, size_t count, int rows);
