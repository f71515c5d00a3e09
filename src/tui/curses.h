/* ncursesw, loaded on first use: linking it would add a fifth to every command's start. For screen.c alone. */
#pragma once

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS 1
#include <curses.h>

#include "base/error.h"

/* term.h declares these among hundreds of macros with names such as `lines` and `columns`. */
struct term;
int setupterm(const char *name, int fd, int *status);
struct term *set_curterm(struct term *terminal);
int del_curterm(struct term *terminal);

/* clang-format off */
#define PL_CURSES_FUNCTIONS(X) \
    X(setupterm) X(set_curterm) X(del_curterm) X(tigetstr) X(tigetnum) \
    X(newterm) X(endwin) X(delscreen) X(resize_term) X(reset_prog_mode) \
    X(cbreak) X(noecho) X(nonl) X(keypad) X(nodelay) X(typeahead) X(set_escdelay) X(curs_set) X(wgetch) \
    X(start_color) X(use_default_colors) X(init_pair) \
    X(clearok) X(werase) X(setcchar) X(mvwadd_wch) X(wrefresh)
/* clang-format on */

struct pl_curses {
#define PL_CURSES_FIELD(name) __typeof__(name) *(name);
    PL_CURSES_FUNCTIONS(PL_CURSES_FIELD)
#undef PL_CURSES_FIELD
    WINDOW **window; /* stdscr */
};

/* The library stays loaded. */
PL_MUST_USE struct pl_error *pl_curses_load(struct pl_curses *out);
