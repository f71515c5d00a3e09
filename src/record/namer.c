#include "record/namer.h"

#include <malloc.h>

#include "base/clock.h"
#include "binary/debuginfod.h"
#include "binary/elf.h"
#include "model/builder.h"
#include "os/remote_files.h"
#include "record/ages.h"
#include "record/bare_names.h"
#include "record/kernel_names.h"
#include "source/text.h"
#include "symbol/module_symbols.h"

enum {
    STACK_SIZE = 16 << 20
}; /* For the demanglers. */

struct request {
    enum {
        NAME,
        FORGET_MODULE,
        FORGET_SITES,
        FORGET_SOURCES,
        AGE
    } kind;
    uint32_t frame;
    union {
        const struct pl_loaded_module *module;
        struct pl_loaded_module *retired_module;
        struct pl_runtime_sites *retired_sites;
    };
    const struct pl_runtime_site *site;
};

/* Of a table that is loaded on demand, in flushes. */
struct age {
    uint32_t idle, loaded;
};

struct source {
    bool opened, warned;
    struct pl_module_symbols *symbols;
    struct age age;
};

struct digested_file {
    const char *path;
    struct pl_source source;
};

struct pl_namer {
    struct pl_profile *profile;
    pthread_mutex_t *lock;
    const char *const *debug_folders;
    const struct pl_log *log;
    uint64_t unpack_limit;
    pthread_t thread;
    atomic_bool cancel_downloads;

    /* Under the lock. */
    pthread_cond_t has_work, has_none;
    PL_VEC(struct request) queue;
    size_t done;
    bool quit;

    /* The thread's own. */
    PL_VEC(struct source) sources; /* By module id. */
    struct pl_kernel_names kernel;
    struct age kernel_age;
    struct pl_bare_names bare_names;
    struct pl_debuginfod *debuginfod;
    const struct pl_loaded_module *opening;
    struct pl_symbol_answer answer;
    struct pl_buffer made_up_name;
    struct pl_strings files_seen;
    PL_VEC(struct digested_file) digested; /* Not yet in the profile. */
};

/* Whoever runs us chose these folders, so what is in them needn't be open to the target. */
static bool is_in_debug_folder(const struct pl_namer *namer, const char *path)
{
    for (const char *const *folder = namer->debug_folders; *folder && !strstr(path, "/../"); folder++) {
        size_t size = strlen(*folder);
        if (!strncmp(path, *folder, size) && path[size] == '/')
            return true;
    }
    return false;
}

static int open_debug_file(void *self, unsigned view, const char *path)
{
    const struct pl_namer *namer = self;
    const struct pl_remote_view *theirs = &namer->opening->view, outside = pl_remote_view_outside(theirs);
    return pl_remote_open_file(view ? theirs : is_in_debug_folder(namer, path) ? NULL : &outside, path);
}

static void run_as_target(const void *module, void (*work)(void *argument), void *argument)
{
    struct pl_remote_view outside = pl_remote_view_outside(&((const struct pl_loaded_module *)module)->view);
    pl_user_run_as(&outside.user, work, argument);
}

static int download_debug_file(void *self, struct pl_bytes build_id)
{
    struct pl_namer *namer = self;
    return pl_debuginfod_fetch(namer->debuginfod, build_id, namer->opening->path);
}

static struct pl_module_symbols *open_symbols(struct pl_namer *namer, const struct pl_loaded_module *module)
{
    struct pl_elf *elf = pl_elf_open(module->fd);
    namer->opening = module;
    struct pl_debug_search search = {module->path,           namer->debug_folders, 1 + (module->view.root_fd >= 0),
                                     open_debug_file,        download_debug_file,  namer,
                                     {run_as_target, module}};
    struct pl_module_symbols *symbols = elf ? pl_module_symbols_open(elf, &search, namer->log) : NULL;
    if (symbols && namer->unpack_limit)
        pl_module_symbols_limit_unpacking(symbols, namer->unpack_limit);
    return symbols;
}

/* Times can't tell later whether a file is still the text that ran, since every checkout renews them. */
static void digest_file(struct pl_namer *namer, const struct pl_loaded_module *module, const char *path, bool is_built)
{
    size_t seen = pl_strings_count(&namer->files_seen);
    if (!path || *path != '/' || pl_strings_intern(&namer->files_seen, pl_bytes_text(path)) < seen)
        return;
    PL_AUTO_BUFFER text = {0};
    uint64_t written_unix_ns;
    struct pl_remote_view view = is_built ? module->view : pl_loaded_module_sites_view(module);
    if (!pl_source_read(&view, path, &text, &written_unix_ns))
        return;
    struct pl_source source = {.digest = pl_source_digest(pl_buffer_bytes(&text)),
                               .is_newer = is_built && written_unix_ns > pl_written_unix_ns(&module->opened)};
    PL_VEC_PUSH(&namer->digested, (struct digested_file){path, source});
}

static void add_digests(struct pl_namer *namer)
{
    while (namer->digested.count) {
        struct digested_file file = namer->digested.items[--namer->digested.count];
        file.source.file = pl_profile_add_text(namer->profile, file.path);
        pl_profile_add_source(namer->profile, file.source);
    }
}

static void look_up(struct pl_namer *namer, const struct pl_loaded_module *module, uint64_t elf_addr)
{
    if (module->id == PL_KERNEL_MODULE_ID) {
        namer->kernel_age.idle = 0;
        const char *name = pl_kernel_names_find(&namer->kernel, elf_addr);
        pl_symbol_answer_set(&namer->answer, name ? name : PL_NAME_KERNEL, elf_addr);
        return;
    }
    if (module->id >= namer->sources.count)
        PL_VEC_RESIZE(&namer->sources, module->id + 1);
    struct source *source = &namer->sources.items[module->id];
    bool changed = pl_loaded_module_changed(module);
    if (!source->opened && !changed)
        source->symbols = open_symbols(namer, module);
    source->opened = true;
    source->age.idle = 0;
    if (source->symbols && !changed) {
        pl_module_symbols_find(source->symbols, elf_addr, &namer->answer);
        for (size_t i = 0; i < namer->answer.frames.count; i++)
            digest_file(namer, module, namer->answer.frames.items[i].file, true);
        return;
    }

    bool lacks_file = *module->path == '/' && (changed || module->fd < 0);
    if (lacks_file && !source->warned)
        pl_log(namer->log, PL_LOG_WARNING, "%s: its functions have no names, since the file %s", module->path,
               changed ? "was overwritten after it ran" : "that ran is gone or can't be read");
    source->warned |= lacks_file;
    /* With nothing to tell its functions apart, the whole module is one. */
    const char *slash = strrchr(module->path, '/'), *base = slash ? slash + 1 : module->path;
    namer->made_up_name.size = 0;
    pl_buffer_printf(&namer->made_up_name, *base == '[' ? "%s" : "[%s]", base);
    pl_symbol_answer_set(&namer->answer, pl_buffer_text(&namer->made_up_name), 0);
}

static void describe(struct pl_namer *namer, const struct pl_loaded_module *host, const struct pl_runtime_site *site)
{
    namer->answer = (struct pl_symbol_answer){.frames = namer->answer.frames, .is_verbatim = true};
    namer->answer.frames.count = 0;
    struct pl_remote_view view = pl_loaded_module_sites_view(host);
    for (; site; site = site->inlined_into) {
        const char *name = site->is_bare ? pl_bare_names_qualify(&namer->bare_names, &view, site) : site->name;
        PL_VEC_PUSH(&namer->answer.frames, (struct pl_source_frame){.name = name,
                                                                    .file = site->file,
                                                                    .line = site->line,
                                                                    .declared_file = site->file,
                                                                    .declared_line = site->declared_line});
        digest_file(namer, host, site->file, false);
    }
}

static void forget_sources(struct pl_namer *namer)
{
    pl_strings_fini(&namer->files_seen);
    namer->files_seen = (struct pl_strings){0};
    pl_bare_names_fini(&namer->bare_names);
    namer->bare_names = (struct pl_bare_names){0};
}

static void forget_module(struct pl_namer *namer, struct pl_loaded_module *module)
{
    if (module->id < namer->sources.count) {
        pl_module_symbols_close(namer->sources.items[module->id].symbols);
        namer->sources.items[module->id] = (struct source){0};
    }
    pl_loaded_module_free(module);
}

/* A table that stays in use is dropped too, now and then, since libdw keeps all that it has ever parsed. */
static bool has_grown_old(struct age *age)
{
    if (++age->idle < PL_AGE_IDLE_TABLE && ++age->loaded < PL_AGE_OLD)
        return false;
    *age = (struct age){0};
    return true;
}

static void grow_older(struct pl_namer *namer)
{
    for (size_t i = 0; i < namer->sources.count; i++) {
        struct source *source = &namer->sources.items[i];
        if (source->symbols)
            pl_module_symbols_shed(source->symbols, has_grown_old(&source->age));
    }
    if (has_grown_old(&namer->kernel_age)) {
        pl_kernel_names_fini(&namer->kernel);
        namer->kernel = (struct pl_kernel_names){0};
    }
    malloc_trim(0);
}

static void do_chore(struct pl_namer *namer, struct request request)
{
    if (request.kind == FORGET_MODULE)
        forget_module(namer, request.retired_module);
    if (request.kind == FORGET_SITES || request.kind == FORGET_SOURCES) /* Bare names go by the sites' strings. */
        forget_sources(namer);
    if (request.kind == FORGET_SITES)
        pl_runtime_sites_free(request.retired_sites);
    if (request.kind == AGE)
        grow_older(namer);
}

/* It lets go of the lock meanwhile. */
static void serve(struct pl_namer *namer, struct request request)
{
    struct pl_frame frame = namer->profile->frames.items[request.frame];
    pthread_mutex_unlock(namer->lock);
    if (request.kind != NAME)
        do_chore(namer, request);
    else if (request.site)
        describe(namer, request.module, request.site);
    else
        look_up(namer, request.module, frame.elf_addr);
    pthread_mutex_lock(namer->lock);
    if (request.kind != NAME)
        return;
    frame.site = pl_symbol_answer_add(&namer->answer, namer->profile, frame.module);
    namer->profile->frames.items[request.frame] = frame;
    add_digests(namer);
}

static void *name_frames(void *self)
{
    struct pl_namer *namer = self;
    pthread_setname_np(pthread_self(), "namer");
    pthread_mutex_lock(namer->lock);
    while (!namer->quit) {
        if (namer->done == namer->queue.count) {
            namer->done = namer->queue.count = 0;
            pthread_cond_signal(&namer->has_none);
            pthread_cond_wait(&namer->has_work, namer->lock);
            continue;
        }
        serve(namer, namer->queue.items[namer->done]);
        namer->done++;
    }
    pthread_mutex_unlock(namer->lock);
    return NULL;
}

struct pl_error *pl_namer_start(struct pl_profile *profile, pthread_mutex_t *lock, const char *const *debug_folders,
                                const struct pl_log *log, struct pl_namer **out)
{
    PL_AUTO_FREE struct pl_namer *namer = PL_NEW(struct pl_namer);
    *namer = (struct pl_namer){.profile = profile,
                               .lock = lock,
                               .debug_folders = debug_folders,
                               .log = log,
                               .has_work = PTHREAD_COND_INITIALIZER,
                               .has_none = PTHREAD_COND_INITIALIZER};
    namer->debuginfod = pl_debuginfod_new(log, &namer->cancel_downloads);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int number = pthread_create(&namer->thread, &attributes, name_frames, namer);
    pthread_attr_destroy(&attributes);
    if (number) {
        pl_debuginfod_free(namer->debuginfod);
        return pl_error_system(number, "can't start the naming thread");
    }
    *out = PL_MOVE(namer);
    return NULL;
}

void pl_namer_limit_unpacking(struct pl_namer *namer, uint64_t limit)
{
    namer->unpack_limit = limit;
}

static void ask(struct pl_namer *namer, struct request request)
{
    if (!PL_VEC_PUSH(&namer->queue, request))
        pthread_cond_signal(&namer->has_work);
}

void pl_namer_queue(struct pl_namer *namer, uint32_t frame, const struct pl_loaded_module *module,
                    const struct pl_runtime_site *site)
{
    ask(namer, (struct request){NAME, frame, .module = module, .site = site});
}

void pl_namer_forget_module(struct pl_namer *namer, struct pl_loaded_module *module)
{
    ask(namer, (struct request){FORGET_MODULE, .retired_module = module});
}

void pl_namer_forget_sites(struct pl_namer *namer, struct pl_runtime_sites *sites)
{
    ask(namer, (struct request){FORGET_SITES, .retired_sites = sites});
}

void pl_namer_forget_sources(struct pl_namer *namer)
{
    ask(namer, (struct request){FORGET_SOURCES});
}

void pl_namer_age(struct pl_namer *namer)
{
    ask(namer, (struct request){AGE});
}

bool pl_namer_is_idle(const struct pl_namer *namer)
{
    return !namer->queue.count;
}

bool pl_namer_wait(struct pl_namer *namer, uint64_t timeout_ns)
{
    struct timespec until = pl_timespec(pl_clock_ns(CLOCK_REALTIME) + timeout_ns);
    pthread_mutex_lock(namer->lock);
    while (namer->queue.count && !pthread_cond_timedwait(&namer->has_none, namer->lock, &until))
        continue;
    bool empty = !namer->queue.count;
    pthread_mutex_unlock(namer->lock);
    return empty;
}

void pl_namer_cancel_downloads(struct pl_namer *namer)
{
    namer->cancel_downloads = true;
}

void pl_namer_free(struct pl_namer *namer)
{
    if (!namer)
        return;
    pl_namer_cancel_downloads(namer);
    pthread_mutex_lock(namer->lock);
    namer->quit = true;
    pthread_cond_signal(&namer->has_work);
    pthread_mutex_unlock(namer->lock);
    pthread_join(namer->thread, NULL);

    for (size_t i = namer->done; i < namer->queue.count; i++)
        do_chore(namer, namer->queue.items[i]);
    for (size_t i = 0; i < namer->sources.count; i++)
        pl_module_symbols_close(namer->sources.items[i].symbols);
    free(namer->sources.items);
    free(namer->queue.items);
    free(namer->answer.frames.items);
    pl_buffer_fini(&namer->made_up_name);
    forget_sources(namer);
    free(namer->digested.items);
    pl_kernel_names_fini(&namer->kernel);
    pl_debuginfod_free(namer->debuginfod);
    free(namer);
}
