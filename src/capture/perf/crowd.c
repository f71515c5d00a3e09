#include "capture/perf/crowd.h"

#include "base/clock.h"
#include "os/scheduling.h"

#define LOOK_AGAIN_NS (150 * PL_MS)
#define PRESSED_NS PL_SECOND
enum {
    THREADS_PER_CPU = 12,
    /* Far less than the weight of nice -20: beside 250 busy threads on its CPU, even that waits for over 100 ms. */
    WEIGHT_OF_PRIORITY = 8
};

static unsigned most_without_priority(void)
{
    return THREADS_PER_CPU * pl_scheduling_cpu_count();
}

void pl_crowd_init(struct pl_crowd *crowd, bool has_priority)
{
    unsigned too_many = most_without_priority() * (has_priority ? WEIGHT_OF_PRIORITY : 1);
    *crowd = (struct pl_crowd){.alarm_at = too_many, .too_many = too_many, .has_priority = has_priority};
}

void pl_crowd_count(struct pl_crowd *crowd, int new_threads)
{
    crowd->threads += new_threads;
    if (crowd->threads >= crowd->alarm_at) {
        crowd->alarm_at = crowd->threads + crowd->too_many;
        crowd->until_ns = pl_now_ns() + LOOK_AGAIN_NS;
    } else if (crowd->alarm_at > crowd->threads + 2 * (int64_t)crowd->too_many) {
        crowd->alarm_at--;
    }
}

static void look(struct pl_crowd *crowd)
{
    bool crowded = pl_scheduling_runnable_count() >= crowd->too_many;
    crowd->confirmed |= crowded;
    crowd->until_ns = crowded ? pl_now_ns() + LOOK_AGAIN_NS : 0;
}

void pl_crowd_choose_priority(struct pl_crowd *crowd, bool is_needed)
{
    bool is_modest =
        !is_needed && crowd->threads < crowd->too_many / WEIGHT_OF_PRIORITY && pl_now_ns() >= crowd->pressed_until_ns;
    if (crowd->has_priority && is_modest != crowd->is_modest)
        pl_scheduling_be_modest(crowd->is_modest = is_modest);
}

void pl_crowd_note_delay(struct pl_crowd *crowd)
{
    if (crowd->has_priority && pl_scheduling_runnable_count() >= most_without_priority())
        crowd->pressed_until_ns = pl_now_ns() + PRESSED_NS;
    if (!crowd->until_ns)
        look(crowd);
}

bool pl_crowd_is_here(struct pl_crowd *crowd)
{
    if (crowd->until_ns && pl_now_ns() >= crowd->until_ns)
        look(crowd);
    return crowd->until_ns;
}

bool pl_crowd_is_news(struct pl_crowd *crowd)
{
    bool news = crowd->confirmed && !crowd->told;
    crowd->told = crowd->confirmed;
    return news;
}
