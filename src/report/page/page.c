#include "report/page/page.h"

#include "base/text.h"
#include "report/web_page.h"

static void add_colour(struct pl_json *json, const char *key, uint32_t light, uint32_t dark)
{
    pl_buffer_printf(pl_json_raw(json, key), "[\"#%06x\",\"#%06x\"]", light, dark);
}

static void add_theme(struct pl_json *json)
{
    const struct pl_theme_colours *light = &pl_theme_colours[PL_THEME_LIGHT], *dark = &pl_theme_colours[PL_THEME_DARK];
    pl_json_open(json, "colours", '{');
    add_colour(json, "page", light->page, dark->page);
    add_colour(json, "ink", light->ink, dark->ink);
    add_colour(json, "faint", light->faint, dark->faint);
    add_colour(json, "rule", light->rule, dark->rule);
    add_colour(json, "label", light->label, dark->label);
    pl_json_close(json, '}');
}

struct pl_page pl_page_begin(struct pl_buffer *out, const char *title)
{
    pl_buffer_add_text(out, pl_web_page_before_data);
    struct pl_page page = {.json = {.out = out}};
    pl_json_open(&page.json, NULL, '{');
    pl_page_add_printable(&page, "title", pl_bytes_text(title));
    add_theme(&page.json);
    return page;
}

void pl_page_end(struct pl_page *page)
{
    struct pl_buffer *out = page->json.out;
    pl_json_open(&page->json, "texts", '[');
    for (uint32_t i = 0; i < pl_strings_count(&page->texts); i++)
        pl_page_add_printable(page, NULL, pl_strings_get(&page->texts, i));
    pl_json_close(&page->json, ']');
    pl_json_close(&page->json, '}');
    pl_buffer_add_text(out, pl_web_page_before_columns);
    pl_page_columns_write(out, &page->columns);
    pl_buffer_add_text(out, pl_web_page_after_columns);
    pl_page_columns_fini(&page->columns);
    pl_strings_fini(&page->texts);
}

void pl_page_add_printable(struct pl_page *page, const char *key, struct pl_bytes text)
{
    PL_AUTO_BUFFER printable = {0};
    pl_text_add_printable(&printable, text);
    pl_json_string(&page->json, key, pl_buffer_bytes(&printable));
}

void pl_page_add_lines(struct pl_page *page, const char *key, struct pl_bytes text)
{
    pl_json_open(&page->json, key, '[');
    for (size_t start = 0, end = 0; start < text.size; start = ++end) {
        while (end < text.size && text.data[end] != '\n')
            end++;
        while (start < end && text.data[start] == ' ')
            start++;
        if (start < end)
            pl_page_add_printable(page, NULL, pl_bytes_of(text.data + start, end - start));
    }
    pl_json_close(&page->json, ']');
}

uint32_t pl_page_text(struct pl_page *page, struct pl_bytes text)
{
    return pl_strings_intern(&page->texts, text);
}

void pl_page_add_legend(struct pl_page *page, const struct pl_swatch *swatches, size_t count)
{
    pl_json_open(&page->json, "legend", '[');
    for (const struct pl_swatch *swatch = swatches; swatch < swatches + count; swatch++) {
        pl_json_open(&page->json, NULL, '{');
        pl_json_text(&page->json, "key", swatch->key);
        pl_json_text(&page->json, "words", swatch->words);
        add_colour(&page->json, "fill", swatch->fill[PL_THEME_LIGHT], swatch->fill[PL_THEME_DARK]);
        pl_json_close(&page->json, '}');
    }
    pl_json_close(&page->json, ']');
}

void pl_page_add_function(struct pl_page *page, struct pl_page_function function)
{
    pl_page_columns_add(&page->columns, pl_page_text(page, function.name));
    pl_page_columns_add(&page->columns, pl_page_text(page, function.module));
    pl_page_columns_add(&page->columns, pl_page_text(page, function.file));
    pl_page_columns_add(&page->columns, function.line);
    pl_page_columns_add(&page->columns, function.kind);
}

void pl_page_add_step(struct pl_page *page, uint32_t rise, uint32_t line, bool inlined)
{
    pl_page_columns_add(&page->columns, 2 * (int64_t)rise + inlined);
    pl_page_columns_add(&page->columns, line);
}
