/* The whole terminal as a grid of cells, and its keys. Any bytes may be drawn: none can drive the terminal. */
#pragma once

#include "base/buffer.h"
#include "report/palette.h"
#include "tui/terminal.h"

/* One colour, and any of the flags. Without colours, the flags must tell all that matters. */
enum pl_style {
    PL_STYLE_PLAIN,
    PL_STYLE_CURSOR,
    PL_STYLE_WARNING,
    PL_STYLE_HEAT,
    /* Plus a pl_frame_kind. The second is another shade, to tell one row from the next. */
    PL_STYLE_FRAME,
    PL_STYLE_FRAME_SHADED = PL_STYLE_FRAME + PL_FRAME_KINDS,

    PL_STYLE_BOLD = 1 << 8,
    PL_STYLE_DIM = 1 << 9,
    PL_STYLE_UNDERLINE = 1 << 10,
    PL_STYLE_REVERSE = 1 << 11,
};

/* Other keys are their bytes. */
enum pl_key {
    PL_KEY_NONE = -1,
    PL_KEY_TAB = '\t',
    PL_KEY_ENTER = '\r',
    PL_KEY_REDRAW = 'L' - '@',
    PL_KEY_ERASE_ALL = 'U' - '@',
    PL_KEY_ESCAPE = 0x1b,
    PL_KEY_BACKSPACE = 0x7f,
    PL_KEY_UP = 0x100,
    PL_KEY_DOWN,
    PL_KEY_LEFT,
    PL_KEY_RIGHT,
    PL_KEY_PAGE_UP,
    PL_KEY_PAGE_DOWN,
    PL_KEY_HOME,
    PL_KEY_END,
    PL_KEY_BACK_TAB,
    PL_KEY_OTHER,
};

struct pl_screen;

/* Checks that the terminal will do, and leaves it as it is. Borrows `terminal`; the caller owns *out. */
PL_MUST_USE struct pl_error *pl_screen_open(struct pl_terminal *terminal, bool wants_colour, struct pl_screen **out);
void pl_screen_close(struct pl_screen *screen); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_screen, pl_screen_close)

/* Takes the terminal if need be, and starts an empty picture of its present size. False in the background. */
bool pl_screen_begin(struct pl_screen *screen);
void pl_screen_finish(struct pl_screen *screen);
/* Gives the terminal back, until the next picture. */
void pl_screen_hide(struct pl_screen *screen);
bool pl_screen_is_shown(const struct pl_screen *screen);

int pl_screen_next_key(struct pl_screen *screen); /* It doesn't wait. */

int pl_screen_columns(const struct pl_screen *screen);
int pl_screen_rows(const struct pl_screen *screen);
bool pl_screen_has_colour(const struct pl_screen *screen);

/* Appends `text` as it would be drawn, with escapes for what this terminal can't show. Returns its width. */
int pl_screen_spell(const struct pl_screen *screen, struct pl_buffer *out, struct pl_bytes text);
/* Draws what fits left of column `end`, with a mark if that isn't all. Returns the column after it. */
int pl_screen_put(struct pl_screen *screen, int row, int column, int end, unsigned style, struct pl_bytes text);
