#include "record/batch.h"

void pl_batch_free(struct pl_batch *batch)
{
    if (!batch)
        return;
    free(batch->modules.items);
    free(batch->sites.items);
    free(batch->threads.items);
    free(batch->nodes.items);
    free(batch->samples.items);
    free(batch->waits.items);
    free(batch->heap_rows.items);
    free(batch);
}
