#include "tui/screen.h"

#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>

#include "base/text.h"
#include "report/columns.h"
#include "tui/curses.h"

enum {
    ESCAPE_DELAY_MS = 50,
    ELLIPSIS = 0x2026,
    MANY_COLOURS = 256,
    /* In xterm's palette. */
    CUBE_START = 16,
    CUBE_WHITE = 231,
    CUBE_BLUE = 20,
    GREYS_START = 232,
};

struct pl_screen {
    struct pl_terminal *terminal;
    struct pl_curses curses;
    SCREEN *handle; /* From the first picture on. */
    FILE *in, *out;
    struct pl_buffer farewell;
    int colours, rows, columns;
    int unread; /* A key, or 0. */
    bool is_ascii, is_shown, is_stale;
};

/* A locale that SSH passes on is often not installed, so its name is believed. With none at all, as in most
 * containers, the terminal is surely a modern one. */
static bool wants_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < PL_COUNT(variables); i++) {
        const char *name = getenv(variables[i]);
        if (name && *name)
            return strcasestr(name, "utf-8") || strcasestr(name, "utf8") ||
                   (setlocale(LC_CTYPE, name) && !strcmp(nl_langinfo(CODESET), "UTF-8"));
    }
    return true;
}

static bool set_locale(void)
{
    return wants_utf8() && (setlocale(LC_CTYPE, "C.UTF-8") || setlocale(LC_CTYPE, "")) &&
           !strcmp(nl_langinfo(CODESET), "UTF-8");
}

/* Less its delays, such as "$<2>". */
static void add_capability(struct pl_buffer *out, const char *text)
{
    if (!text)
        return;
    const char *delay = strstr(text, "$<");
    pl_buffer_add(out, pl_bytes_of(text, delay ? (size_t)(delay - text) : strlen(text)));
}

static struct pl_error *study_terminal(struct pl_screen *screen, bool wants_colour)
{
    static const char *const undoings[] = {"sgr0", "op", "cnorm", "rmkx", "rmcup"};
    const struct pl_curses *curses = &screen->curses;
    const char *kind = getenv("TERM");
    int status;
    if (!kind || !*kind)
        return pl_error_new(PL_ERR_UNSUPPORTED, "TERM isn't set, so the terminal is unknown; try TERM=xterm-256color");
    if (curses->setupterm(kind, screen->terminal->out, &status) != OK)
        return pl_error_new(PL_ERR_UNSUPPORTED, "this machine doesn't know TERM=%s; try TERM=xterm-256color", kind);
    bool can_move = curses->tigetstr("cup");
    screen->colours = wants_colour ? curses->tigetnum("colors") : 0;
    for (size_t i = 0; i < PL_COUNT(undoings); i++)
        add_capability(&screen->farewell, curses->tigetstr(undoings[i]));
    curses->del_curterm(curses->set_curterm(NULL));
    return can_move
               ? NULL
               : pl_error_new(PL_ERR_UNSUPPORTED,
                              "a terminal with TERM=%s can't move its cursor; use another, or `plateau top`", kind);
}

struct pl_error *pl_screen_open(struct pl_terminal *terminal, bool wants_colour, struct pl_screen **out)
{
    PL_AUTO(pl_screen) screen = PL_NEW(struct pl_screen);
    screen->terminal = terminal;
    screen->is_ascii = !set_locale();
    PL_TRY(pl_curses_load(&screen->curses));
    PL_TRY(study_terminal(screen, wants_colour));
    screen->in = fdopen(fcntl(terminal->in, F_DUPFD_CLOEXEC, 0), "r");
    screen->out = fdopen(fcntl(terminal->out, F_DUPFD_CLOEXEC, 0), "w");
    if (!screen->in || !screen->out)
        return pl_error_new(PL_ERR_SYSTEM, "can't open the terminal for reading and writing");
    *out = PL_MOVE(screen);
    return NULL;
}

void pl_screen_close(struct pl_screen *screen)
{
    if (!screen)
        return;
    pl_screen_hide(screen);
    if (screen->handle)
        screen->curses.delscreen(screen->handle);
    if (screen->in)
        fclose(screen->in);
    if (screen->out)
        fclose(screen->out);
    pl_buffer_fini(&screen->farewell);
    free(screen);
}

/* The nearest of xterm's 256 colours. */
static short nearest_colour(uint32_t rgb)
{
    int parts[] = {(int)(rgb >> 16), (int)(rgb >> 8 & 0xff), (int)(rgb & 0xff)}, index = 0;
    if (abs(parts[0] - parts[1]) < 10 && abs(parts[1] - parts[2]) < 10)
        return (short)(GREYS_START + PL_MIN(parts[1] / 10, 23) - 1);
    for (size_t i = 0; i < PL_COUNT(parts); i++) /* The cube's levels are 0, then 95 to 255 by 40. */
        index = index * 6 + (parts[i] < 48 ? 0 : PL_MAX((parts[i] - 35) / 40, 1));
    return (short)(CUBE_START + index);
}

/* One step along the cube's diagonal: lighter, if there is room. */
static short next_shade(short colour)
{
    int index = colour - CUBE_START;
    if (colour >= GREYS_START)
        return (short)(colour - 2);
    bool is_full = index / 36 == 5 || index / 6 % 6 == 5 || index % 6 == 5;
    return (short)(colour + (is_full ? -1 : 1) * (36 + 6 + 1));
}

/* Fills have their own ink, so they read the same on a light terminal and a dark one. */
static void choose_colours(struct pl_screen *screen)
{
    static const short basic_fills[PL_FRAME_KINDS] = {
        [PL_FRAME_OWN] = COLOR_YELLOW, [PL_FRAME_LIBRARY] = COLOR_GREEN,   [PL_FRAME_RUNTIME] = COLOR_CYAN,
        [PL_FRAME_KERNEL] = COLOR_RED, [PL_FRAME_WAITING] = COLOR_MAGENTA, [PL_FRAME_OTHER] = COLOR_WHITE,
    };
    const struct pl_curses *curses = &screen->curses;
    if (!pl_screen_has_colour(screen) || curses->start_color() != OK || curses->use_default_colors() != OK) {
        screen->colours = 0;
        return;
    }
    bool many = screen->colours == MANY_COLOURS;
    curses->init_pair(PL_STYLE_CURSOR, many ? CUBE_WHITE : COLOR_WHITE, many ? CUBE_BLUE : COLOR_BLUE);
    curses->init_pair(PL_STYLE_WARNING, COLOR_MAGENTA, -1);
    curses->init_pair(PL_STYLE_HEAT, COLOR_RED, -1);
    for (int kind = 0; kind < PL_FRAME_KINDS; kind++) {
        short ink = many ? CUBE_START : COLOR_BLACK;
        short fill = (short)(many ? nearest_colour(pl_frame_swatches[kind].fill[PL_THEME_LIGHT]) : basic_fills[kind]);
        curses->init_pair((short)(PL_STYLE_FRAME + kind), ink, fill);
        curses->init_pair((short)(PL_STYLE_FRAME_SHADED + kind), ink, (short)(many ? next_shade(fill) : fill));
    }
}

static bool show(struct pl_screen *screen)
{
    const struct pl_curses *curses = &screen->curses;
    pl_terminal_borrow(screen->terminal, curses->endwin, pl_buffer_text(&screen->farewell));
    if (screen->handle) {
        curses->reset_prog_mode();
    } else if ((screen->handle = curses->newterm(NULL, screen->out, screen->in))) {
        curses->cbreak();
        curses->noecho();
        curses->nonl();
        curses->nodelay(*curses->window, true);
        curses->typeahead(-1);
        curses->set_escdelay(ESCAPE_DELAY_MS);
        curses->curs_set(0);
        choose_colours(screen);
    } else {
        pl_terminal_give_back(screen->terminal);
        return false;
    }
    curses->keypad(*curses->window, true);
    return screen->is_shown = screen->is_stale = true;
}

bool pl_screen_begin(struct pl_screen *screen)
{
    const struct pl_curses *curses = &screen->curses;
    if (!pl_terminal_is_ours(screen->terminal) || (!screen->is_shown && !show(screen)))
        return false;
    struct winsize size = pl_terminal_size(screen->terminal);
    if (screen->is_stale || size.ws_row != screen->rows || size.ws_col != screen->columns) {
        curses->resize_term(screen->rows = size.ws_row, screen->columns = size.ws_col);
        curses->clearok(*curses->window, true);
        screen->is_stale = false;
    }
    curses->werase(*curses->window);
    return true;
}

void pl_screen_finish(struct pl_screen *screen)
{
    screen->curses.wrefresh(*screen->curses.window);
}

void pl_screen_hide(struct pl_screen *screen)
{
    if (!screen->is_shown)
        return;
    screen->is_shown = false;
    pl_terminal_give_back(screen->terminal);
}

bool pl_screen_is_shown(const struct pl_screen *screen)
{
    return screen->is_shown;
}

static int read_key(struct pl_screen *screen)
{
    int key = screen->unread ? screen->unread : screen->curses.wgetch(*screen->curses.window);
    screen->unread = 0;
    return key;
}

/* Where TERM isn't quite true, a key's sequence is unknown to ncurses, and its bytes must not pass for commands. */
static int read_after_escape(struct pl_screen *screen)
{
    int key = read_key(screen), number = 0;
    if (key != '[' && key != 'O') {
        screen->unread = key == ERR ? 0 : key;
        return PL_KEY_ESCAPE;
    }
    while ((key = read_key(screen)) >= ' ' && key < '@')
        number = number ? INT8_MAX : key;
    if (key == 'H' || (key == '~' && (number == '1' || number == '7')))
        return PL_KEY_HOME;
    if (key == 'F' || (key == '~' && (number == '4' || number == '8')))
        return PL_KEY_END;
    static const int arrows[] = {PL_KEY_UP, PL_KEY_DOWN, PL_KEY_RIGHT, PL_KEY_LEFT};
    return key >= 'A' && key <= 'D' ? arrows[key - 'A'] : PL_KEY_OTHER;
}

int pl_screen_next_key(struct pl_screen *screen)
{
    static const struct {
        int theirs, ours;
    } keys[] = {{ERR, PL_KEY_NONE},
                {KEY_UP, PL_KEY_UP},
                {KEY_DOWN, PL_KEY_DOWN},
                {KEY_LEFT, PL_KEY_LEFT},
                {KEY_RIGHT, PL_KEY_RIGHT},
                {KEY_PPAGE, PL_KEY_PAGE_UP},
                {KEY_NPAGE, PL_KEY_PAGE_DOWN},
                {KEY_HOME, PL_KEY_HOME},
                {KEY_END, PL_KEY_END},
                {KEY_BTAB, PL_KEY_BACK_TAB},
                {KEY_ENTER, PL_KEY_ENTER},
                {'\n', PL_KEY_ENTER},
                {KEY_BACKSPACE, PL_KEY_BACKSPACE},
                {'\b', PL_KEY_BACKSPACE}};
    int key = screen->is_shown ? read_key(screen) : ERR;
    if (key == PL_KEY_ESCAPE)
        return read_after_escape(screen);
    for (size_t i = 0; i < PL_COUNT(keys); i++) {
        if (key == keys[i].theirs)
            return keys[i].ours;
    }
    screen->is_stale |= key == PL_KEY_REDRAW;
    return key > UINT8_MAX ? PL_KEY_OTHER : key;
}

int pl_screen_columns(const struct pl_screen *screen)
{
    return screen->columns;
}

int pl_screen_rows(const struct pl_screen *screen)
{
    return screen->rows;
}

bool pl_screen_has_colour(const struct pl_screen *screen)
{
    return screen->colours >= 8;
}

/* For the signs that we draw ourselves; otherwise 0. */
static uint8_t ascii_for(uint32_t character)
{
    static const wchar_t signs[] = L"±…·▏─█←→↑↓≤●";
    const wchar_t *sign = wcschr(signs, (wchar_t)character);
    return sign ? "~~-|-#<>^v<*"[sign - signs] : 0;
}

/* Terminals disagree on the width of what these join or vary, and then every later cell is out of place. */
static bool upsets_widths(uint32_t character)
{
    return character == 0xad || (character >= 0x200b && character <= 0x200f) || character == 0xfe0e ||
           character == 0xfe0f || character == 0xfeff;
}

int pl_screen_spell(const struct pl_screen *screen, struct pl_buffer *out, struct pl_bytes text)
{
    PL_AUTO_BUFFER printable = {0};
    pl_text_add_printable(&printable, text);
    size_t start = out->size;
    for (text = pl_buffer_bytes(&printable); text.size;) {
        uint32_t character = pl_text_next(&text);
        int width = screen->is_ascii ? -1 : wcwidth((wchar_t)character);
        bool has_place = width > 0 || (!width && out->size > start);
        if (character < 0x80 || (has_place && !upsets_widths(character)))
            pl_text_add_character(out, character);
        else if (ascii_for(character))
            pl_buffer_add_byte(out, ascii_for(character));
        else
            pl_buffer_printf(out, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
    }
    return (int)PL_MIN(pl_columns_width(pl_bytes_skip(pl_buffer_bytes(out), start)), (size_t)INT32_MAX / 2);
}

static void put_cell(struct pl_screen *screen, int row, int column, unsigned style, const wchar_t *characters)
{
    unsigned colour = style & UINT8_MAX;
    bool has_colour = pl_screen_has_colour(screen);
    attr_t attributes = (style & PL_STYLE_BOLD ? A_BOLD : 0) | (style & PL_STYLE_DIM ? A_DIM : 0) |
                        (style & PL_STYLE_UNDERLINE ? A_UNDERLINE : 0) |
                        (style & PL_STYLE_REVERSE || (colour == PL_STYLE_CURSOR && !has_colour) ? A_REVERSE : 0);
    cchar_t cell;
    screen->curses.setcchar(&cell, characters, attributes, (short)(has_colour ? colour : 0), NULL);
    screen->curses.mvwadd_wch(*screen->curses.window, row, column, &cell);
}

/* Takes a character, and as many of the marks that combine with it as a cell holds. Returns its width. */
static int take_cell(struct pl_bytes *text, wchar_t characters[CCHARW_MAX + 1])
{
    size_t count = 0;
    characters[count++] = (wchar_t)pl_text_next(text);
    for (struct pl_bytes rest = *text; rest.size; *text = rest) {
        wchar_t mark = (wchar_t)pl_text_next(&rest);
        if (wcwidth(mark))
            break;
        if (count < CCHARW_MAX)
            characters[count++] = mark;
    }
    characters[count] = 0;
    return wcwidth(characters[0]);
}

int pl_screen_put(struct pl_screen *screen, int row, int column, int end, unsigned style, struct pl_bytes text)
{
    end = PL_MIN(end, screen->columns);
    if (row < 0 || row >= screen->rows || column < 0 || column >= end)
        return column;
    PL_AUTO_BUFFER spelt = {0};
    bool is_cut = pl_screen_spell(screen, &spelt, text) > end - column;
    for (text = pl_buffer_bytes(&spelt); text.size;) {
        wchar_t characters[CCHARW_MAX + 1];
        int width = take_cell(&text, characters);
        if (column + width > end - is_cut)
            break;
        put_cell(screen, row, column, style, characters);
        column += width;
    }
    if (is_cut)
        put_cell(screen, row, column++, style, (wchar_t[]){screen->is_ascii ? ascii_for(ELLIPSIS) : ELLIPSIS, 0});
    return column;
}
