/* Untrusted text in an SVG file: keeping it text, and making it fit. */
#pragma once

#include "base/buffer.h"

enum {
    PL_SVG_TEXT_LIMIT = 1024 /* Bytes of a name or a path. */
};

/* The advance of a character, as a part of the font's size. No common monospaced font has more. */
#define PL_SVG_ADVANCE 0.605

/* Appends it printable, and without its middle if it is over the limit. */
void pl_svg_add_name(struct pl_buffer *out, struct pl_bytes name);

/* Appends printable text, which may have several lines, as XML character data. */
void pl_svg_add_escaped(struct pl_buffer *out, struct pl_bytes text);

/* Appends `before` and a number that is neither negative nor huge, several times as fast as printf() would. */
void pl_svg_add_number(struct pl_buffer *out, const char *before, double value, unsigned decimals);

/* Appends it printable, and without its end if it is wider than `columns`; or nothing, if too little would be left. */
void pl_svg_add_cut(struct pl_buffer *out, struct pl_bytes text, size_t columns);
/* The same for a function's name, which first gives up its templates' arguments, namespaces and packages. */
void pl_svg_add_label(struct pl_buffer *out, struct pl_bytes name, size_t columns);

/* Ends an open "<text ..." with a line of printable text. It is no wider than its columns, whatever font has them. */
void pl_svg_finish_text(struct pl_buffer *out, struct pl_bytes text, double font_size);

/* Takes a line of at most `columns` off the front of printable text, breaking at a space if it can. */
struct pl_bytes pl_svg_take_line(struct pl_bytes *text, size_t columns);
