/* Reading a process's area of shared memory. The process can write anything there, at any moment. */
#pragma once

#include "base/buffer.h"
#include "capture/signal/protocol.h"

/* Borrows `fd`. Returns NULL unless it is large enough and can't shrink, since reading would then fault. */
union pl_area *pl_area_map(int fd);
/* Tells the process to stop writing. Accepts NULL. */
void pl_area_close(union pl_area *area);

/* `record` is a copy, valid only during the call. */
typedef void pl_record_visitor(void *self, struct pl_bytes record);

/* Visits the finished records, oldest first, and frees their blocks. Then it wakes writers that wait. */
void pl_area_drain(union pl_area *area, struct pl_buffer *scratch, pl_record_visitor *visit, void *self);
