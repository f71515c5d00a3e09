#include "tui/pen.h"

#include <ctype.h>

#include "report/columns.h"
#include "report/short_name.h"

struct pl_pen pl_pen_at(const struct pl_area *area, int row, unsigned style)
{
    return (struct pl_pen){area->screen, area->top + row, 0, row >= 0 && row < area->rows ? area->columns : 0, style};
}

void pl_pen_write(struct pl_pen *pen, struct pl_bytes text)
{
    pen->column = pl_screen_put(pen->screen, pen->row, pen->column, pen->end, pen->style, text);
}

void pl_pen_printf(struct pl_pen *pen, const char *format, ...)
{
    PL_AUTO_FREE char *text = PL_FORMATTED(format);
    pl_pen_write(pen, pl_bytes_text(text));
}

void pl_pen_write_as(struct pl_pen *pen, unsigned style, struct pl_bytes text)
{
    style = (pen->style & UINT8_MAX) == PL_STYLE_CURSOR ? pen->style : style;
    pen->column = pl_screen_put(pen->screen, pen->row, pen->column, pen->end, style, text);
}

void pl_pen_name(struct pl_pen *pen, struct pl_bytes name, int width)
{
    width = PL_MIN(width, pl_pen_room(pen));
    if (width <= 0)
        return;
    PL_AUTO_BUFFER spelt = {0};
    PL_AUTO_BUFFER shortened = {0};
    pl_screen_spell(pen->screen, &spelt, name);
    pl_short_name_add(&shortened, pl_buffer_bytes(&spelt), (size_t)width);
    pen->column =
        pl_screen_put(pen->screen, pen->row, pen->column, pen->column + width, pen->style, pl_buffer_bytes(&shortened));
}

/* What follows the first part of "java.util.Map.get" or "net/http.Serve"; NULL for "f.cold", "f.part.0" or "f (a.py)".
 */
static const char *without_package(const char *name)
{
    size_t size = strcspn(name, "./ (<[+");
    const char *rest = name + size + 1;
    if (!size || (name[size] != '.' && name[size] != '/') || !isalpha((uint8_t)*rest))
        return NULL;
    const char *next = rest + strcspn(rest, "./ (<[+");
    bool has_more = (*next == '.' || *next == '/') && !isdigit((uint8_t)next[1]);
    return has_more || isupper((uint8_t)*name) ? rest : NULL;
}

void pl_pen_label(struct pl_pen *pen, struct pl_bytes name)
{
    PL_AUTO_BUFFER spelt = {0};
    PL_AUTO_BUFFER shortest = {0};
    pl_screen_spell(pen->screen, &spelt, name);
    size_t room = (size_t)pl_pen_room(pen), width = pl_short_name_add(&shortest, pl_buffer_bytes(&spelt), 0);
    const char *label = pl_buffer_text(&shortest);
    if (width <= room || strstr(label, "+0x")) { /* Only its end tells a nameless function from its neighbours. */
        pl_pen_name(pen, name, (int)room);
        return;
    }
    for (const char *rest; width > room && (rest = without_package(label)); label = rest)
        width -= pl_columns_width(pl_bytes_of(label, (size_t)(rest - label)));
    pl_pen_write(pen, pl_bytes_text(label));
}

void pl_pen_pad(struct pl_pen *pen, int column)
{
    column = PL_MIN(column, pen->end);
    if (column > pen->column)
        pl_pen_printf(pen, "%*s", column - pen->column, "");
}

void pl_pen_write_right(struct pl_pen *pen, unsigned style, struct pl_bytes text)
{
    PL_AUTO_BUFFER spelt = {0};
    int width = pl_screen_spell(pen->screen, &spelt, text);
    if (width > pl_pen_room(pen))
        return;
    pl_screen_put(pen->screen, pen->row, pen->end - width, pen->end, style, text);
    pen->end -= width;
}

int pl_cost_form_width(const struct pl_scale *scale, enum pl_cost_form form)
{
    int width = (int)pl_cost_width(scale);
    return form == PL_COST_SHARE ? PL_COST_SHARE_WIDTH
                                 : width - (form == PL_COST_AMOUNT && scale->metric->sampled) * PL_COST_MARGIN_WIDTH;
}

enum pl_cost_form pl_cost_form_for(const struct pl_scale *scale, enum pl_cost_form fullest, int count, int room)
{
    while (fullest > PL_COST_SHARE && count * pl_cost_form_width(scale, fullest) > room)
        fullest--;
    return fullest;
}

void pl_pen_cost(struct pl_pen *pen, const struct pl_scale *scale, enum pl_cost_form form, int64_t value)
{
    PL_AUTO_BUFFER text = {0};
    pl_cost_add(&text, scale, value);
    char *all = pl_buffer_text(&text), *margin = strstr(all, " ±");
    if (form == PL_COST_SHARE)
        pl_pen_printf(pen, " %5.1f%%", 100 * pl_scale_share(scale, value));
    else
        pl_pen_write(pen, pl_bytes_of(all, margin ? (size_t)(margin - all) : text.size));
    if (form == PL_COST_MARGIN && margin)
        pl_pen_write_as(pen, PL_STYLE_DIM, pl_bytes_text(margin));
}

void pl_pen_cost_heading(struct pl_pen *pen, const struct pl_scale *scale, enum pl_cost_form form, const char *name)
{
    PL_AUTO_BUFFER spelt = {0};
    int width = pl_screen_spell(pen->screen, &spelt, pl_bytes_text(name)), start = pen->column;
    pl_pen_pad(pen, start + pl_cost_form_width(scale, PL_MIN(form, PL_COST_AMOUNT)) - width);
    pl_pen_write(pen, pl_bytes_text(name));
    pl_pen_pad(pen, start + pl_cost_form_width(scale, form));
}

void pl_pen_cost_words(struct pl_pen *pen, const struct pl_scale *scale, const char *label, int64_t value)
{
    PL_AUTO_BUFFER text = {0};
    pl_cost_add(&text, scale, value);
    pl_pen_write(pen, pl_bytes_text(label));
    for (char *rest = pl_buffer_text(&text), *word; (word = strsep(&rest, " "));) {
        if (*word)
            pl_pen_printf(pen, " %s", word);
    }
}

bool pl_scroll_press(struct pl_scroll *scroll, int key, size_t count)
{
    size_t page = PL_MAX(scroll->page, (size_t)1), last = count ? count - 1 : 0;
    if (key == PL_KEY_UP || key == PL_KEY_PAGE_UP)
        scroll->at -= PL_MIN(scroll->at, key == PL_KEY_UP ? 1 : page);
    else if (key == PL_KEY_DOWN || key == PL_KEY_PAGE_DOWN)
        scroll->at = PL_MIN(scroll->at + (key == PL_KEY_DOWN ? 1 : page), last);
    else if (key == PL_KEY_HOME || key == PL_KEY_END)
        scroll->at = key == PL_KEY_HOME ? 0 : last;
    else
        return false;
    return true;
}

size_t pl_scroll_fit(struct pl_scroll *scroll, size_t count, int rows)
{
    size_t page = scroll->page = (size_t)PL_MAX(rows, 1), margin = page / 4;
    scroll->at = PL_MIN(scroll->at, count ? count - 1 : 0);
    scroll->top = PL_MIN(scroll->top, scroll->at - PL_MIN(scroll->at, margin));
    if (scroll->at + margin >= scroll->top + page)
        scroll->top = scroll->at + margin + 1 - page;
    scroll->top = PL_MIN(scroll->top, count - PL_MIN(count, page));
    return PL_MIN(scroll->top + page, count);
}
