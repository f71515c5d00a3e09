#include "format/perf_script/samples.h"

#include <inttypes.h>

#include "base/text.h"
#include "codec/words.h"

#define UNNAMED_EVENT "period"

static bool is_kernel(const struct pl_script_frame *frame)
{
    struct pl_bytes name = pl_text_basename(frame->module);
    /* Addresses are often relative to the file, so the name counts too. */
    return (frame->address >> 48 == 0xffff && frame->address != UINT64_MAX) ||
           pl_bytes_starts_with(name, PL_LITERAL("[kernel.")) ||
           pl_bytes_starts_with(name, PL_LITERAL("[guest.kernel")) ||
           pl_bytes_starts_with(name, PL_LITERAL("vmlinux")) || pl_bytes_ends_with(name, PL_LITERAL(".ko")) ||
           pl_words_contain(name, PL_LITERAL(".ko."));
}

static bool is_known(struct pl_bytes name)
{
    return name.size && !pl_bytes_equal(name, PL_LITERAL(PL_NAME_UNKNOWN)) &&
           !pl_bytes_equal(name, PL_LITERAL("unknown"));
}

static uint32_t add_module(struct pl_profile *profile, const struct pl_script_frame *frame)
{
    bool kernel = is_kernel(frame);
    if (!kernel && !is_known(frame->module))
        return 0;
    uint32_t path = pl_profile_add_bytes(profile, is_known(frame->module) ? frame->module : PL_LITERAL(PL_NAME_KERNEL));
    return pl_profile_add_module(profile, (struct pl_module){path, 0, kernel ? PL_MODULE_KERNEL : PL_MODULE_USER});
}

/* Nothing says where a nameless function starts, so all of a module's go by its name, as in "[libc.so.6]". */
static void name_nameless(struct pl_buffer *name, const struct pl_script_frame *frame)
{
    struct pl_bytes module = is_known(frame->module) ? pl_text_basename(frame->module) : PL_LITERAL("");
    if (!frame->symbol.size) { /* Symbols weren't asked for, so the addresses are what matters. */
        pl_buffer_add(name, module);
        pl_buffer_printf(name, "%s0x%" PRIx64, module.size ? "+" : "", frame->address);
    } else if (!module.size || module.data[0] == '[') {
        pl_buffer_add(name, module.size ? module : PL_LITERAL(PL_NAME_UNKNOWN));
    } else {
        pl_buffer_add_byte(name, '[');
        pl_buffer_add(name, module);
        pl_buffer_add_byte(name, ']');
    }
}

static uint32_t add_site(struct pl_profile *profile, struct pl_bytes name, uint32_t module, uint32_t inlined_into)
{
    uint32_t function =
        pl_profile_add_function(profile, (struct pl_function){pl_profile_add_bytes(profile, name), module});
    return pl_profile_add_site(profile, (struct pl_site){function, .inlined_into = inlined_into});
}

struct pl_script_call pl_script_add_call(struct pl_profile *profile, const struct pl_script_frame *frame)
{
    PL_AUTO_BUFFER nameless = {0};
    struct pl_bytes name = frame->symbol, outer;
    if (!name.size || pl_bytes_equal(name, PL_LITERAL(PL_NAME_UNKNOWN))) {
        name_nameless(&nameless, frame);
        name = pl_buffer_bytes(&nameless);
    }
    uint32_t module = add_module(profile, frame), site = 0;
    /* perf-map-agent joins a Java method and those inlined into it with arrows. */
    bool is_java = pl_bytes_ends_with(frame->module, PL_LITERAL(".map")) && !pl_words_contain(name, PL_LITERAL(" ")) &&
                   !pl_words_contain(name, PL_LITERAL("operator->"));
    while (is_java && pl_words_split(name, PL_LITERAL("->"), &outer, &name))
        site = add_site(profile, outer, module, site);
    site = add_site(profile, name, module, site);
    return (struct pl_script_call){frame->address, pl_profile_add_frame(profile, (struct pl_frame){0, module, site}),
                                   .inlined = frame->inlined};
}

/* Puts a call, with its source line, into a machine frame that may be empty so far. */
static void add_to_frame(struct pl_profile *profile, struct pl_frame *frame, const struct pl_script_call *call)
{
    struct pl_frame bare = profile->frames.items[call->frame];
    struct pl_site site = profile->sites.items[bare.site];
    struct pl_function function = profile->functions.items[site.function];
    frame->module = frame->site ? frame->module : bare.module;
    function.module = frame->module;
    function.file = call->file;
    site = (struct pl_site){pl_profile_add_function(profile, function), call->file, call->line,
                            frame->site ? frame->site : site.inlined_into};
    frame->site = pl_profile_add_site(profile, site);
}

/* Takes the outermost machine frame off the first `*count` calls. perf also says "inlined" of a real function whose
 * symbol and debug information disagree on its name, so only calls at one address make one frame. */
static uint32_t take_frame(struct pl_profile *profile, const struct pl_script_call *calls, size_t *count)
{
    size_t outer = --*count;
    while (*count && calls[*count - 1].inlined && calls[*count - 1].address == calls[outer].address)
        --*count;
    if (*count == outer && !calls[outer].file)
        return calls[outer].frame;
    struct pl_frame frame = {0};
    for (size_t i = outer + 1; i-- > *count;)
        add_to_frame(profile, &frame, &calls[i]);
    return pl_profile_add_frame(profile, frame);
}

/* One sample's outer frames are mostly those of the one before, and need no look-up. */
static uint32_t add_stack(struct pl_script_samples *samples)
{
    struct pl_profile *profile = samples->tally.profile;
    uint32_t stack = 0;
    for (size_t left = samples->calls.count, depth = 0; left; depth++) {
        uint32_t frame = take_frame(profile, samples->calls.items, &left);
        if (depth == samples->path.count || samples->path.items[depth].frame != frame) {
            samples->path.count = depth;
            PL_VEC_PUSH(&samples->path, (struct pl_script_step){frame, pl_profile_add_stack(profile, stack, frame)});
        }
        stack = samples->path.items[depth].stack;
    }
    return stack;
}

struct pl_script_sample pl_script_begin_sample(struct pl_script_samples *samples,
                                               const struct pl_script_heading *heading)
{
    struct pl_profile *profile = samples->tally.profile;
    uint32_t name = pl_profile_add_bytes(profile, heading->command);
    struct pl_thread thread = {heading->pid, heading->tid, name, heading->pid == heading->tid ? name : 0};
    struct pl_script_sample sample = {heading->time_ns,
                                      heading->period,
                                      pl_profile_add_bytes(profile, heading->event),
                                      PL_TABLE_INTERN(&samples->threads, thread),
                                      0,
                                      heading->has_period};
    if (heading->cpu.size) {
        struct pl_label label = {0, pl_profile_add_text(profile, "cpu"), pl_profile_add_bytes(profile, heading->cpu)};
        sample.labels = pl_profile_add_label(profile, label);
    }
    return sample;
}

static struct pl_error *add_event(struct pl_script_samples *samples, struct pl_script_sample sample, uint32_t *metric)
{
    struct pl_profile *profile = samples->tally.profile;
    struct pl_bytes event = pl_profile_bytes(profile, sample.event);
    bool is_time = sample.has_period && (pl_bytes_starts_with(event, PL_LITERAL("cpu-clock")) ||
                                         pl_bytes_starts_with(event, PL_LITERAL("task-clock")));
    const char *name = sample.event ? (const char *)event.data : sample.has_period ? UNNAMED_EVENT : PL_METRIC_SAMPLES;
    PL_TRY(pl_profile_add_metric(profile, name, is_time ? PL_UNIT_NANOSECONDS : PL_UNIT_COUNT, true, metric));
    return pl_profile_add_metric(profile, PL_METRIC_SAMPLES, PL_UNIT_COUNT, true, &samples->counts_metric);
}

struct pl_error *pl_script_add_sample(struct pl_script_samples *samples, struct pl_script_sample sample)
{
    struct pl_profile *profile = samples->tally.profile;
    if (sample.period > INT64_MAX)
        return pl_error_new(PL_ERR_CORRUPT, "the period passes 2^63, the limit");
    size_t known = samples->events.count;
    uint32_t id = PL_TABLE_INTERN_KEY(&samples->events, (struct pl_script_event){sample.event}, sizeof(sample.event));
    uint32_t *metric = &samples->events.items[id].metric;
    if (id == known)
        PL_TRY(add_event(samples, sample, metric));

    if (!samples->count++) {
        samples->first_ns = sample.time_ns;
        samples->first_row = profile->samples.count;
    }
    uint64_t time_ns = PL_MAX(sample.time_ns, samples->first_ns) - samples->first_ns;
    samples->duration_ns = PL_MAX(samples->duration_ns, time_ns);
    size_t row;
    PL_TRY(pl_tally_add(&samples->tally, (struct pl_sample){time_ns, sample.thread, add_stack(samples), sample.labels},
                        &row));
    if (!id && *metric != samples->counts_metric)
        PL_TRY(pl_profile_add_value(profile, row, samples->counts_metric, 1, 0));
    return pl_profile_add_value(profile, row, *metric, sample.has_period ? (int64_t)sample.period : 1, 0);
}

/* A process goes by its main thread's last name or, if that was never sampled, by its first thread's. */
static void name_processes(struct pl_script_samples *samples)
{
    struct process {
        uint32_t pid, name;
    };
    PL_TABLE(struct process) processes = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < samples->threads.count; i++) {
            struct pl_thread *thread = &samples->threads.items[i];
            uint32_t id =
                PL_TABLE_INTERN_KEY(&processes, ((struct process){thread->pid, thread->name}), sizeof(thread->pid));
            if (!pass && thread->process_name)
                processes.items[id].name = thread->process_name;
            else if (pass && !thread->process_name)
                thread->process_name = processes.items[id].name;
        }
    }
    PL_TABLE_FINI(&processes);
}

void pl_script_samples_close(struct pl_script_samples *samples)
{
    struct pl_profile *profile = samples->tally.profile;
    name_processes(samples);
    for (size_t i = samples->first_row; samples->count && i < profile->samples.count; i++) {
        struct pl_thread thread = samples->threads.items[profile->samples.thread[i]];
        profile->samples.thread[i] = thread.tid || thread.name ? pl_profile_add_thread(profile, thread) : 0;
    }
    pl_tally_fini(&samples->tally);
    free(samples->calls.items);
    free(samples->path.items);
    PL_TABLE_FINI(&samples->events);
    PL_TABLE_FINI(&samples->threads);
}
