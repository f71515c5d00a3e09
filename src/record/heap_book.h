/* Heap mode's sink: it weighs each sampled block, and remembers it until it is freed. For the capturing thread only. */
#pragma once

#include "record/heap_sites.h"

struct pl_heap_book;

/* Borrows `tracker`. */
struct pl_heap_book *pl_heap_book_new(struct pl_tracker *tracker, uint64_t interval);
void pl_heap_book_free(struct pl_heap_book *book); /* Accepts NULL. */

const struct pl_heap_sink *pl_heap_book_sink(struct pl_heap_book *book);

/* For the batch that the tracker has just given up. Every process must have left before the peak is asked for. */
void pl_heap_book_add_rows(struct pl_heap_book *book, struct pl_batch *batch, enum pl_heap_report report);
/* See pl_tracker_forget(). */
void pl_heap_book_forget(struct pl_heap_book *book, const struct pl_frame_keeper *keeper);
