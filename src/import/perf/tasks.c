#include "import/perf/tasks.h"

#include "model/builder.h"

void pl_perf_tasks_fini(struct pl_perf_tasks *tasks)
{
    for (size_t i = 0; i < tasks->all.count; i++)
        free(tasks->all.items[i].code.items);
    PL_TABLE_FINI(&tasks->all);
}

/* Any task that is added moves the others, so they are held by index. */
static uint32_t index_of(struct pl_perf_tasks *tasks, pid_t tid)
{
    return PL_TABLE_INTERN_KEY(&tasks->all, ((struct pl_perf_task){.tid = tid, .has_ended = true}), sizeof(tid));
}

static struct pl_perf_task *task_of(struct pl_perf_tasks *tasks, pid_t tid)
{
    uint32_t index = index_of(tasks, tid);
    return &tasks->all.items[index];
}

static void drop_code(struct pl_perf_tasks *tasks, struct pl_perf_task *process)
{
    tasks->ranges -= process->code.count;
    free(process->code.items);
    process->code = (pl_code_map){0};
}

static struct pl_perf_task *living_task(struct pl_perf_tasks *tasks, struct pl_thread_id id)
{
    if (task_of(tasks, id.tid)->has_ended)
        task_of(tasks, id.pid)->threads++;
    struct pl_perf_task *task = task_of(tasks, id.tid);
    task->pid = id.pid;
    task->has_ended = false;
    return task;
}

static void on_created(void *self, struct pl_thread_id id, struct pl_thread_id parent)
{
    struct pl_perf_tasks *tasks = self;
    uint32_t name = task_of(tasks, parent.tid)->name;
    living_task(tasks, id)->name = name;
    if (id.tid != id.pid || id.pid == parent.pid)
        return;
    pl_code_map inherited = task_of(tasks, parent.pid)->code;
    struct pl_perf_task *process = task_of(tasks, id.pid);
    drop_code(tasks, process);
    process->threads = 1;
    for (size_t i = 0; i < inherited.count; i++)
        PL_VEC_PUSH(&process->code, inherited.items[i]);
    tasks->ranges += inherited.count;
}

static void on_executed(void *self, pid_t pid)
{
    drop_code(self, task_of(self, pid));
}

static void on_named(void *self, struct pl_thread_id id, const char *name)
{
    struct pl_perf_tasks *tasks = self;
    living_task(tasks, id)->name = pl_profile_add_text(tasks->profile, name);
}

static void on_mapped(void *self, struct pl_thread_id id, const struct pl_mapping *mapping)
{
    struct pl_perf_tasks *tasks = self;
    living_task(tasks, id);
    pl_code_map *code = &task_of(tasks, id.pid)->code;
    tasks->ranges -= code->count;
    pl_code_map_insert(code, pl_perf_code_range(tasks->code, id.pid, mapping));
    tasks->ranges += code->count;
}

static void on_ended(void *self, pid_t tid)
{
    struct pl_perf_tasks *tasks = self;
    struct pl_perf_task *task = task_of(tasks, tid);
    if (task->has_ended)
        return;
    task->has_ended = true;
    uint32_t process = index_of(tasks, task->pid);
    if (--tasks->all.items[process].threads)
        return;
    uint32_t *slot = &tasks->ended[tasks->ended_count % PL_PERF_ENDED_KEPT];
    if (tasks->ended_count++ >= PL_PERF_ENDED_KEPT && !tasks->all.items[*slot].threads)
        drop_code(tasks, &tasks->all.items[*slot]);
    *slot = process;
}

struct pl_sink pl_perf_tasks_sink(struct pl_perf_tasks *tasks)
{
    return (struct pl_sink){on_created, on_executed, on_named, on_mapped, on_ended, .self = tasks};
}

uint32_t pl_perf_tasks_find(struct pl_perf_tasks *tasks, struct pl_thread_id id, pl_code_map **code)
{
    uint32_t name = task_of(tasks, id.tid)->name;
    struct pl_perf_task *process = task_of(tasks, id.pid);
    *code = &process->code;
    return pl_profile_add_thread(tasks->profile, (struct pl_thread){(uint32_t)id.pid, (uint32_t)id.tid,
                                                                    name ? name : process->name, process->name});
}
